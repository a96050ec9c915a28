#include "sa/upkeep.h"

#include <stdlib.h>

#include "sa/mgid.h"

void upkeep_init(Upkeep *upkeep)
{
    *upkeep = (Upkeep){.ports = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
}

void upkeep_clear(Upkeep *upkeep)
{
    g_array_unref(upkeep->ports);
}

void upkeep_note_everything(Upkeep *upkeep)
{
    memset(upkeep->partitions, 0xff, sizeof upkeep->partitions);
    upkeep->has_partitions = upkeep->has_everything = true;
}

typedef struct {
    Upkeep *upkeep;
    const Fabric *fabric;
} Noter;

static void note_node(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Noter *noter = user;
    Node *node = fabric_node(noter->fabric, key->id[0]);

    if (!node)
        return;
    FOR_EACH_PORT (port, node)
        if (port->guid)
            g_array_append_val(noter->upkeep->ports, port->guid);
}

static void note_partition(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    Upkeep *upkeep = user;

    bit_set(upkeep->partitions, key->id[0] & PKEY_BASE, true);
    upkeep->has_partitions = true;
}

void upkeep_note(Upkeep *upkeep, const Subnet *subnet, const DbView *next)
{
    db_compare(subnet->view, next, DB_KEY(DB_NODE, 0), 0, note_node, &(Noter){upkeep, subnet->fabric});
    db_compare(subnet->view, next, DB_KEY(DB_PARTITION, 0), 0, note_partition, upkeep);
    upkeep->has_partitions |= upkeep->lacks_groups; /* An MLID may have come free. */
}

int64_t upkeep_due_ms(const Upkeep *upkeep, const Subnet *subnet)
{
    return upkeep->has_partitions || upkeep->ports->len ? INT64_MIN : leases_next_end(subnet->leases);
}

static int compare_mgid(const void *key, const void *group)
{
    const Gid *a = key, *b = &((const GroupParameters *)group)->mgid;

    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static const GroupParameters *configured_group(const Partition *partition, Gid mgid)
{
    const GArray *groups = partition->groups;

    return groups->len ? bsearch(&mgid, groups->data, groups->len, sizeof(GroupParameters), compare_mgid) : NULL;
}

static void drop_groups(const Subnet *subnet, Ledger *ledger, uint16_t pkey)
{
    const Partition *partition = subnet_partition(subnet, pkey);
    g_autoptr(GArray) mgids = tally_items(ledger->groups_by_pkey, pkey);
    Group group;

    for (unsigned i = 0; i < mgids->len; i++) {
        if (!db_group_get(ledger->view, g_array_index(mgids, Gid, i), &group))
            continue;
        if (!partition || (group.is_configured && !configured_group(partition, group.parameters.mgid)))
            ledger_delete_group(ledger, &group);
        else
            ledger_end_if_deserted(ledger, &group);
    }
}

/* False if it has to wait: for an MLID, or for another partition to give up the MGID. */
static bool configure_group(const Subnet *subnet, Ledger *ledger, uint16_t pkey, const GroupParameters *parameters)
{
    Group group = {.parameters = *parameters, .is_configured = true}, old;
    bool exists = db_group_get(ledger->view, parameters->mgid, &old);

    if (exists && (old.parameters.pkey & PKEY_BASE) != pkey) {
        if (old.is_configured)
            return false;
        ledger_delete_group(ledger, &old); /* Its members belong to another partition. */
        exists = false;
    }
    group.parameters.pkey = pkey | PKEY_FULL;
    group.mlid = exists ? old.mlid : ledger_free_mlid(ledger, subnet->mlid_count);
    if (group.mlid)
        ledger_put_group(ledger, &group);
    return group.mlid;
}

static unsigned configure_groups(const Subnet *subnet, Ledger *ledger, const Partition *partition)
{
    unsigned lacking = 0;

    for (unsigned i = 0; i < partition->groups->len; i++)
        lacking +=
            !configure_group(subnet, ledger, partition->pkey, &g_array_index(partition->groups, GroupParameters, i));
    return lacking;
}

/* Hosts need it most, and tools expect it at the first MLID. */
static void configure_default_broadcast(const Subnet *subnet, Ledger *ledger)
{
    const Partition *partition = subnet_partition(subnet, PKEY_DEFAULT);

    for (uint8_t scope = 0; partition && scope < 16; scope++) {
        const GroupParameters *broadcast = configured_group(partition, mgid_broadcast(scope, PKEY_DEFAULT));

        if (broadcast)
            configure_group(subnet, ledger, PKEY_DEFAULT, broadcast);
    }
}

typedef struct {
    const Subnet *subnet;
    Ledger *ledger;
} ServiceCheck;

static void check_service(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const ServiceCheck *check = user;

    if (key->id[3] && !subnet_partition(check->subnet, (uint16_t)key->id[3]))
        ledger_set_service(check->ledger, key, NULL);
}

static void check_partitions(Upkeep *upkeep, const Subnet *subnet, Ledger *ledger)
{
    uint8_t unfinished[sizeof upkeep->partitions] = {0};
    bool has_any_gone = false;
    unsigned lacking = 0;

    for (uint16_t pkey = PKEY_BASE; pkey; pkey--) {
        if (!bit_is_set(upkeep->partitions, pkey))
            continue;
        has_any_gone |= !subnet_partition(subnet, pkey);
        if (tally_size(ledger->groups_by_pkey, pkey))
            drop_groups(subnet, ledger, pkey);
    }
    if (has_any_gone) /* Or the next tenant of that P_Key would find them. */
        db_scan(subnet->view, DB_KEY(DB_SERVICE, 0), 0, check_service, &(ServiceCheck){subnet, ledger});
    configure_default_broadcast(subnet, ledger);
    for (unsigned i = 0; i < subnet->policy.partitions->len; i++) {
        const Partition *partition = subnet->policy.partitions->pdata[i];
        unsigned count =
            bit_is_set(upkeep->partitions, partition->pkey) ? configure_groups(subnet, ledger, partition) : 0;

        bit_set(unfinished, partition->pkey, count > 0);
        lacking += count;
    }
    if (lacking && !upkeep->lacks_groups)
        g_warning("configured groups not created count=%u mlids=%u reason=\"no MLID is free, or two partitions name "
                  "one MGID; configure fewer groups\"",
                  lacking, subnet->mlid_count);
    upkeep->lacks_groups = lacking;
    memcpy(upkeep->partitions, unfinished, sizeof unfinished);
}

static void check_ports(const GArray *guids, const Subnet *subnet, Ledger *ledger)
{
    for (unsigned i = 0; i < guids->len; i++) {
        uint64_t guid = g_array_index(guids, uint64_t, i);
        const Port *port = fabric_port(subnet->fabric, guid);
        g_autoptr(GArray) mgids = tally_items(ledger->groups_by_port, guid);
        Group group;

        for (unsigned j = 0; j < mgids->len; j++) {
            if (!db_group_get(ledger->view, g_array_index(mgids, Gid, j), &group) ||
                (port && port_membership(port, group.parameters.pkey)))
                continue;
            ledger_put_member(ledger, &group, (GroupMember){.port_guid = guid});
            ledger_end_if_deserted(ledger, &group);
        }
    }
}

static void end_service(const DbKey *key, void *ledger)
{
    ledger_set_service(ledger, key, NULL);
}

void upkeep_run(Upkeep *upkeep, const Subnet *subnet, int64_t now_ms, Ledger *ledger)
{
    g_autoptr(GArray) all_members = upkeep->has_everything ? tally_owners(ledger->groups_by_port) : NULL;

    check_ports(all_members ? all_members : upkeep->ports, subnet, ledger);
    if (upkeep->has_partitions)
        check_partitions(upkeep, subnet, ledger);
    leases_scan_ended(subnet->leases, now_ms, end_service, ledger);
    g_array_set_size(upkeep->ports, 0);
    upkeep->has_partitions = upkeep->has_everything = false;
}
