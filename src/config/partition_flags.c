#include "config/partition_flags.h"

#include <string.h>

#include "base/error.h"
#include "config/partitions.h"
#include "config/rule.h"

typedef enum { SWITCH_KEEP, SWITCH_ON, SWITCH_OFF } Switching;

typedef struct {
    GroupFlags group;
    bool is_given[GROUP_FLAGS];
    Switching ipoib, index0;
} Wishes;

static bool read_wish(Scanner *scanner, Wishes *wishes)
{
    Item item;

    if (!scanner_item(scanner, &item))
        return false;
    bool is_negated = g_ascii_strncasecmp(item.key.text, "no-", strlen("no-")) == 0;
    Word name = item.key;

    if (is_negated)
        g_strlcpy(name.text, item.key.text + strlen("no-"), sizeof name.text);
    int flag = keyword_find(&name, rule_flag_names, FLAGS);

    if ((flag == FLAG_IPOIB || flag == FLAG_INDEX0) && !item.has_value) {
        *(flag == FLAG_IPOIB ? &wishes->ipoib : &wishes->index0) = is_negated ? SWITCH_OFF : SWITCH_ON;
        return true;
    }
    if (flag < 0 || flag >= GROUP_FLAGS || flag == FLAG_SCOPE || is_negated)
        return scanner_fail(scanner, item.key.at,
                            "\"%s\" cannot be set so; use ipoib, no-ipoib, indx0, no-indx0, or mtu, rate, sl, Q_Key, "
                            "TClass or FlowLabel with =NUMBER",
                            item.key.text);
    wishes->is_given[flag] = true;
    return rule_set_group_flag(scanner, (Flag)flag, &item.value, &wishes->group);
}

static bool read_wishes(const char *flags, Wishes *wishes, GError **error)
{
    g_autoptr(GBytes) text = g_bytes_new_static(flags, strlen(flags));
    Scanner scanner;

    if (!scanner_start(&scanner, NULL, text, error))
        return false;
    do {
        if (!read_wish(&scanner, wishes))
            return false;
        scanner_skip(&scanner, ",");
    } while (scanner.at != scanner.end);
    return true;
}

static int compare_groups(const void *left, const void *right)
{
    const Gid *a = &((const GroupParameters *)left)->mgid, *b = &((const GroupParameters *)right)->mgid;

    return a->prefix != b->prefix ? guid_compare(&a->prefix, &b->prefix) : guid_compare(&a->id, &b->id);
}

/* It gets the MTU and the rate of the IP groups that are there, since all of them must agree. */
static void add_broadcast_group(Partition *partition)
{
    g_autoptr(Partition) plain = partitions_parse_heading(",ipoib", partition->pkey, &(Membership){0}, NULL);
    GroupParameters broadcast = *partition_broadcast_group(plain);

    broadcast.sl = partition->sl;
    for (unsigned i = 0; i < partition->groups->len; i++) {
        const GroupParameters *group = &g_array_index(partition->groups, GroupParameters, i);

        if (rule_is_ip_group(group->mgid)) {
            broadcast.mtu = group->mtu;
            broadcast.rate = group->rate;
        }
    }
    g_array_append_val(partition->groups, broadcast);
    g_array_sort(partition->groups, compare_groups);
}

/* As under a rule's heading, a group follows unless it has a value of its own. `shared` has the heading's values. */
static void change_group(GroupParameters *group, const GroupParameters *shared, bool is_broadcast, const Wishes *wishes)
{
    const uint32_t *values = wishes->group.values;
    const bool *is_given = wishes->is_given;
    bool is_ip = rule_is_ip_group(group->mgid);

    if (is_given[FLAG_MTU] && (is_ip || group->mtu == shared->mtu))
        group->mtu = (uint8_t)values[FLAG_MTU];
    if (is_given[FLAG_RATE] && (is_ip || group->rate == shared->rate))
        group->rate = (uint8_t)values[FLAG_RATE];
    if (is_given[FLAG_SL] && (is_broadcast || group->sl == shared->sl))
        group->sl = (uint8_t)values[FLAG_SL];
    if (is_given[FLAG_QKEY] && group->qkey == shared->qkey)
        group->qkey = !values[FLAG_QKEY] && is_ip ? IPOIB_QKEY : values[FLAG_QKEY];
    if (is_given[FLAG_FLOW_LABEL] && group->flow_label == shared->flow_label)
        group->flow_label = values[FLAG_FLOW_LABEL];
    if (is_given[FLAG_TCLASS] && is_broadcast)
        group->traffic_class = (uint8_t)values[FLAG_TCLASS];
}

bool partition_change_flags(Partition *partition, const char *flags, GError **error)
{
    Wishes wishes = {0};

    if (!read_wishes(flags, &wishes, error))
        return false;
    const GroupParameters *broadcast = partition_broadcast_group(partition);

    if (wishes.ipoib == SWITCH_ON && !broadcast)
        add_broadcast_group(partition);
    if (wishes.ipoib == SWITCH_OFF && broadcast)
        g_array_remove_index(partition->groups, (unsigned)(broadcast - (GroupParameters *)partition->groups->data));
    broadcast = partition_broadcast_group(partition);
    for (Flag flag = 0; flag < GROUP_FLAGS; flag++)
        if (wishes.is_given[flag] && flag != FLAG_SL && !broadcast)
            return error_set(error, "Refused: %s is for the broadcast group, and %s would have none; add ipoib.",
                             rule_flag_names[flag], partition->name);
    GroupParameters shared = broadcast ? *broadcast : (GroupParameters){0};

    shared.sl = partition->sl;
    for (unsigned i = 0; i < partition->groups->len; i++) {
        GroupParameters *group = &g_array_index(partition->groups, GroupParameters, i);

        change_group(group, &shared, group == broadcast, &wishes);
    }
    if (wishes.is_given[FLAG_SL])
        partition->sl = (uint8_t)wishes.group.values[FLAG_SL];
    if (wishes.index0 != SWITCH_KEEP)
        partition->wants_index0 = wishes.index0 == SWITCH_ON;
    return true;
}
