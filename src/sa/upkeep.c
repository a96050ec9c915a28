#include "sa/upkeep.h"

#include "db/format.h"
#include "sa/configured.h"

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
    if (db_format_differs(subnet->view, next))
        upkeep_note_everything(upkeep);
    upkeep->has_partitions |= upkeep->lacks_groups; /* An MLID may have come free. */
}

int64_t upkeep_due_ms(const Upkeep *upkeep, const Subnet *subnet)
{
    return upkeep->has_partitions || upkeep->ports->len ? INT64_MIN : leases_next_end(subnet->leases);
}

typedef struct {
    const Subnet *subnet;
    Ledger *ledger;
} Check;

static void check_service(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Check *check = user;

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
            configured_drop_groups(subnet, ledger, pkey);
    }
    if (has_any_gone) /* Or the next tenant of that P_Key would find them. */
        db_scan(subnet->view, DB_KEY(DB_SERVICE, 0), 0, check_service, &(Check){subnet, ledger});
    if (bit_is_set(upkeep->partitions, PKEY_DEFAULT))
        configured_put_default_broadcast(subnet, ledger);
    for (unsigned i = 0; i < subnet->policy.partitions->len; i++) {
        const Partition *partition = subnet->policy.partitions->pdata[i];
        unsigned count =
            bit_is_set(upkeep->partitions, partition->pkey) ? configured_put_groups(subnet, ledger, partition) : 0;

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

static bool holds_its_key(const Group *group, const void *port)
{
    return port && port_membership(port, group->parameters.pkey);
}

/* The aliases of a port that has gone are free for others. */
static void check_aliases(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Check *check = user;
    const Port *port = fabric_port(check->subnet->fabric, key->id[0]);
    AliasBlock aliases = db_alias_block_of(after);

    if (!port)
        ledger_put_aliases(check->ledger, key->id[0], (unsigned)key->id[1], &(AliasBlock){0});
    for (unsigned i = 0; port && i < GUID_BLOCK_GUIDS; i++)
        if (aliases.guids[i] && !fabric_port(check->subnet->fabric, aliases.guids[i]))
            ledger_leave_groups(check->ledger, aliases.guids[i], holds_its_key, port);
}

static void drop_if_absent(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Check *check = user;

    if (!fabric_port(check->subnet->fabric, key->id[0]))
        db_delete(check->ledger->batch, key);
}

/* With an `ids` of 0, those of every port. */
static void check_belongings(Check *check, uint64_t guid, unsigned ids)
{
    db_scan(check->subnet->view, DB_KEY(DB_ALIAS_BLOCK, guid), ids, check_aliases, check);
    db_scan(check->subnet->view, DB_KEY(DB_SUBSCRIPTION, guid), ids, drop_if_absent, check);
    db_scan(check->subnet->view, DB_KEY(DB_LAPSE, guid), ids, drop_if_absent, check);
}

static void check_ports(const Upkeep *upkeep, const Subnet *subnet, Ledger *ledger)
{
    g_autoptr(GArray) guids =
        upkeep->has_everything ? tally_owners(ledger->groups_by_port) : g_array_ref(upkeep->ports);
    Check check = {subnet, ledger};

    for (unsigned i = 0; i < guids->len; i++) {
        SaGid gid = {subnet->policy.options.subnet_prefix, g_array_index(guids, uint64_t, i)};

        ledger_leave_groups(ledger, gid.id, holds_its_key, subnet_port(subnet, gid));
        if (!upkeep->has_everything)
            check_belongings(&check, gid.id, 1);
    }
    if (upkeep->has_everything)
        check_belongings(&check, 0, 0);
}

static void end_service(const DbKey *key, void *ledger)
{
    ledger_set_service(ledger, key, NULL);
}

void upkeep_run(Upkeep *upkeep, const Subnet *subnet, int64_t now_ms, Ledger *ledger)
{
    check_ports(upkeep, subnet, ledger);
    if (upkeep->has_partitions)
        check_partitions(upkeep, subnet, ledger);
    leases_scan_ended(subnet->leases, now_ms, end_service, ledger);
    g_array_set_size(upkeep->ports, 0);
    upkeep->has_partitions = upkeep->has_everything = false;
}
