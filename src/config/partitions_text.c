#include "config/partitions_text.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "config/partitions.h"

const char *const membership_names[MEMBERSHIP_BOTH + 1] = {"none", "limited", "full", "both"};
const char *const port_class_names[PORT_CLASSES] = {"ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS", "SELF"};

/* `sl` is what the group has if it gives none. */
static void append_group_flags(GString *text, const GroupParameters *group, uint8_t sl)
{
    g_string_append_printf(text, ", mtu=%u, rate=%u, Q_Key=0x%x, TClass=%u, FlowLabel=%u", group->mtu, group->rate,
                           group->qkey, group->traffic_class, group->flow_label);
    if (group->sl != sl)
        g_string_append_printf(text, ", sl=%u", group->sl);
}

static void append_title(GString *text, const Partition *partition)
{
    g_string_append_printf(text, "%s=0x%04x%s", partition->name, partition->pkey,
                           partition->wants_index0 ? ", indx0" : "");
}

/* A rule of its own, since an IP group must have the MTU and the rate of the heading above it. */
static void append_group_rule(GString *text, const Partition *partition, const GroupParameters *group)
{
    uint64_t halves[] = {htobe64(group->mgid.prefix), htobe64(group->mgid.id)};
    char address[INET6_ADDRSTRLEN];

    append_title(text, partition);
    if (group == partition_broadcast_group(partition)) {
        g_string_append(text, ", ipoib");
        append_group_flags(text, group, 0);
        g_string_append(text, " : NONE ;\n");
        return;
    }
    g_string_append_printf(text, ", mtu=%u, rate=%u, sl=%u :\n    mgid=%s, scope=%u", group->mtu, group->rate,
                           partition->sl, inet_ntop(AF_INET6, halves, address, sizeof address), group->scope);
    append_group_flags(text, group, partition->sl);
    g_string_append(text, "\n    NONE ;\n");
}

char *partition_format_classes(const Partition *partition)
{
    const Membership *classes = partition->classes;
    bool is_all = classes[PORTS_CAS] == classes[PORTS_SWITCHES] && classes[PORTS_CAS] == classes[PORTS_ROUTERS];
    GString *text = g_string_new(NULL);

    for (PortClass ports = 0; ports < PORT_CLASSES; ports++)
        if (classes[ports] && (!is_all || ports == PORTS_CAS || ports == PORTS_SELF))
            g_string_append_printf(text, "%s%s=%s", text->len ? ", " : "",
                                   is_all && ports == PORTS_CAS ? "ALL" : port_class_names[ports],
                                   membership_names[classes[ports]]);
    return g_string_free(text, FALSE);
}

/* One on each line, since OpenSM's lines are short. */
static void append_port(GString *text, uint64_t guid, Membership membership)
{
    g_string_append_printf(text, "%s\n    0x%016" PRIx64 "=%s", text->str[text->len - 1] == ':' ? "" : ",", guid,
                           membership_names[membership]);
}

void partition_format(GString *text, const Partition *partition, const GArray *self_guids)
{
    const GroupParameters *broadcast = partition_broadcast_group(partition);
    g_autofree char *classes = partition_format_classes(partition);
    bool has_plain_broadcast = broadcast && broadcast->sl == partition->sl;

    /* OpenSM takes an IP group only once it has the broadcast group, and a partition's SL from its last rule. */
    if (broadcast && (!has_plain_broadcast || partition->groups->len > 1)) {
        append_group_rule(text, partition, broadcast);
        has_plain_broadcast = false;
    }
    for (unsigned i = 0; i < partition->groups->len; i++)
        if (&g_array_index(partition->groups, GroupParameters, i) != broadcast)
            append_group_rule(text, partition, &g_array_index(partition->groups, GroupParameters, i));
    append_title(text, partition);
    if (has_plain_broadcast) {
        g_string_append(text, ", ipoib");
        append_group_flags(text, broadcast, 0);
    } else if (partition->sl) {
        g_string_append_printf(text, ", sl=%u", partition->sl);
    }
    g_string_append_printf(text, " :%s%s", *classes ? " " : "", classes);
    for (unsigned i = 0; self_guids && partition->classes[PORTS_SELF] && i < self_guids->len; i++)
        if (g_array_index(self_guids, uint64_t, i))
            append_port(text, g_array_index(self_guids, uint64_t, i), partition->classes[PORTS_SELF]);
    for (unsigned i = 0; i < partition->members->len; i++)
        append_port(text, g_array_index(partition->members, PartitionMember, i).guid,
                    g_array_index(partition->members, PartitionMember, i).membership);
    g_string_append(text, text->str[text->len - 1] == ':' ? " NONE ;\n" : " ;\n");
}

char *partitions_format(const GPtrArray *partitions, const GArray *self_guids)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < partitions->len; i++)
        partition_format(text, g_ptr_array_index(partitions, i), self_guids);
    return g_string_free(text, FALSE);
}
