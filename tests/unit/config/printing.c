#include "printing.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "config/partitions.h"
#include "config/partitions_text.h"

static void print_group(GString *text, const GroupParameters *group)
{
    uint64_t halves[] = {htobe64(group->mgid.prefix), htobe64(group->mgid.id)};
    char address[INET6_ADDRSTRLEN];

    g_string_append_printf(text, "\nmgid=%s,mtu=%u,rate=%u,sl=%u,scope=%u,Q_Key=%#x,TClass=%u,FlowLabel=%u\n",
                           inet_ntop(AF_INET6, halves, address, sizeof address), group->mtu, group->rate, group->sl,
                           group->scope, group->qkey, group->traffic_class, group->flow_label);
}

static void print_partition(GString *text, const Partition *partition)
{
    g_string_append_printf(text, "%s=%#x%s", partition->name, partition->pkey, partition->wants_index0 ? ",indx0" : "");
    if (partition->sl)
        g_string_append_printf(text, ",sl=%u", partition->sl);
    g_string_append_c(text, ':');
    for (size_t i = 0; i < PORT_CLASSES; i++)
        if (partition->classes[i])
            g_string_append_printf(text, "%s=%s,", port_class_names[i], membership_names[partition->classes[i]]);
    for (unsigned i = 0; i < partition->members->len; i++) {
        const PartitionMember *member = &g_array_index(partition->members, PartitionMember, i);

        g_string_append_printf(text, "%#" PRIx64 "=%s,", member->guid, membership_names[member->membership]);
    }
    for (unsigned i = 0; i < partition->groups->len; i++)
        print_group(text, &g_array_index(partition->groups, GroupParameters, i));
    g_string_append_c(text, ';');
}

char *print_partitions(const GPtrArray *partitions)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < partitions->len; i++)
        print_partition(text, g_ptr_array_index(partitions, i));
    return g_string_free(text, FALSE);
}

char *parse_and_print(const char *text, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, size); /* With no terminator, so that reading past the end shows. */
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) partitions = partitions_parse("f", bytes, &error);

    return partitions ? print_partitions(partitions) : g_strdup(error->message);
}
