#include "config/rule.h"

#include <arpa/inet.h>
#include <string.h>

enum { GROUP_LIFETIME = 18, SCOPE_LINK_LOCAL = 2 };
enum { SIGNATURE_IPV4 = 0x401b, SIGNATURE_IPV6 = 0x601b };

/* Where fields lie in the upper half of an MGID. */
enum { MGID_SCOPE_SHIFT = 48, MGID_SIGNATURE_SHIFT = 32, MGID_PKEY_SHIFT = 16 };

static const Gid ipoib_broadcast = {0xff12401bffff0000, 0xffffffff};

const char *const rule_flag_names[FLAGS] = {"mtu",    "rate",      "sl",    "scope", "Q_Key",
                                            "TClass", "FlowLabel", "ipoib", "indx0", "defmember"};
static const uint32_t flag_ranges[GROUP_FLAGS][2] = {
    [FLAG_MTU] = {1, 5},
    [FLAG_RATE] = {2, 24},
    [FLAG_SL] = {0, 15},
    [FLAG_SCOPE] = {1, 15},
    [FLAG_QKEY] = {0, UINT32_MAX},
    [FLAG_TCLASS] = {0, UINT8_MAX},
    [FLAG_FLOW_LABEL] = {0, 0xfffff},
};

bool rule_set_group_flag(const Scanner *scanner, Flag flag, const Word *word, GroupFlags *flags)
{
    uint32_t value = 0;

    if (!scanner_number(scanner, word, rule_flag_names[flag], flag_ranges[flag][0], flag_ranges[flag][1], &value))
        return false;
    flags->values[flag] = flag == FLAG_SCOPE ? flags->values[flag] | 1U << value : value;
    return true;
}

static uint64_t with_field(uint64_t prefix, unsigned shift, uint64_t mask, uint64_t value)
{
    return (prefix & ~(mask << shift)) | value << shift;
}

bool rule_is_ip_group(Gid mgid)
{
    uint16_t signature = (uint16_t)(mgid.prefix >> MGID_SIGNATURE_SHIFT);

    return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}

static uint16_t full_pkey(const Rule *rule)
{
    return draft_partition(rule->entry)->pkey | PKEY_FULL;
}

/* One for each scope. The scope replaces the MGID's own, and an IP group's MGID gets the P_Key. */
static bool add_groups(const Rule *rule, Gid mgid, const GroupFlags *flags, const char *at)
{
    const uint32_t *values = flags->values;
    uint32_t scopes = values[FLAG_SCOPE] ? values[FLAG_SCOPE] : 1U << SCOPE_LINK_LOCAL;

    if (rule_is_ip_group(mgid))
        mgid.prefix = with_field(mgid.prefix, MGID_PKEY_SHIFT, UINT16_MAX, full_pkey(rule));
    for (uint8_t scope = 1; scope < 16; scope++) {
        GroupParameters group = {
            .mgid = {with_field(mgid.prefix, MGID_SCOPE_SHIFT, 0xf, scope), mgid.id},
            .qkey = !values[FLAG_QKEY] && rule_is_ip_group(mgid) ? IPOIB_QKEY : values[FLAG_QKEY],
            .flow_label = values[FLAG_FLOW_LABEL],
            .pkey = full_pkey(rule),
            .mtu = (uint8_t)values[FLAG_MTU],
            .rate = (uint8_t)values[FLAG_RATE],
            .lifetime = GROUP_LIFETIME,
            .sl = (uint8_t)values[FLAG_SL],
            .traffic_class = (uint8_t)values[FLAG_TCLASS],
            .hop_limit = scope == SCOPE_LINK_LOCAL ? 0 : UINT8_MAX,
            .scope = scope,
        };

        if ((scopes >> scope & 1) && !draft_add_group(rule->draft, &group, at))
            return false;
    }
    return true;
}

static bool check_ip_group(const Rule *rule, Gid mgid, const GroupFlags *flags, const char *at)
{
    const uint32_t *heading = rule->flags.values;
    uint16_t pkey = (uint16_t)(mgid.prefix >> MGID_PKEY_SHIFT);

    if (pkey != 0 && pkey != full_pkey(rule) && memcmp(&mgid, &ipoib_broadcast, sizeof mgid) != 0)
        return scanner_fail(rule->scanner, at,
                            "this IP group names P_Key %04x, not its partition's; write %04x or 0 as its third part",
                            pkey, full_pkey(rule));
    if (flags->values[FLAG_MTU] != heading[FLAG_MTU] || flags->values[FLAG_RATE] != heading[FLAG_RATE])
        return scanner_fail(rule->scanner, at,
                            "an IP group must have its partition's mtu=%u and rate=%u; remove them from this line",
                            heading[FLAG_MTU], heading[FLAG_RATE]);
    return true;
}

bool rule_read_group(const Rule *rule, const Word *address)
{
    GroupFlags flags = rule->flags;
    uint64_t halves[2];
    Item item;

    if (inet_pton(AF_INET6, address->text, halves) != 1 || be64toh(halves[0]) >> 56 != 0xff)
        return scanner_fail(rule->scanner, address->at, "\"%s\" is no multicast GID; write it as in mgid=ff12:401b::1",
                            address->text);
    flags.values[FLAG_TCLASS] = 0; /* The one flag that OpenSM does not pass on from the heading. */
    while (scanner_accept(rule->scanner, ',')) {
        if (!scanner_item(rule->scanner, &item))
            return false;
        if (!*item.key.text && !item.has_value)
            continue;

        int flag = keyword_find(&item.key, rule_flag_names, GROUP_FLAGS);

        if (flag < 0)
            return scanner_fail(rule->scanner, item.key.at,
                                "\"%s\" is no group flag; use mtu, rate, sl, scope, Q_Key, TClass or FlowLabel, and "
                                "start a new line for ports",
                                item.key.text);
        if (!rule_set_group_flag(rule->scanner, (Flag)flag, &item.value, &flags))
            return false;
    }

    Gid mgid = {be64toh(halves[0]), be64toh(halves[1])};

    return (!rule_is_ip_group(mgid) || check_ip_group(rule, mgid, &flags, address->at)) &&
           add_groups(rule, mgid, &flags, address->at);
}

bool rule_add_broadcast_group(const Rule *rule, const char *at)
{
    GroupFlags flags = rule->flags;

    flags.values[FLAG_SCOPE] = 0; /* OpenSM makes it link-local whatever the flags say, and hosts look there. */
    return add_groups(rule, ipoib_broadcast, &flags, at);
}
