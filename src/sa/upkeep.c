#include "sa/upkeep.h"

#include "db/format.h"
#include "sa/configured.h"

void upkeep_init(Upkeep *upkeep)
{
    *upkeep = (Upkeep){0};
    cleanup_init(&upkeep->cleanup);
}

void upkeep_clear(Upkeep *upkeep)
{
    cleanup_clear(&upkeep->cleanup);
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
            cleanup_note_port(&noter->upkeep->cleanup, port->guid);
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
    return upkeep->has_partitions || cleanup_is_due(&upkeep->cleanup) ? INT64_MIN : leases_next_end(subnet->leases);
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
    ledger->mlids.awaited = mlids_lowest_free(&ledger->mlids, subnet) ? 0 : lacking;
    memcpy(upkeep->partitions, unfinished, sizeof unfinished);
}

static void end_service(const DbKey *key, void *ledger)
{
    ledger_set_service(ledger, key, NULL);
}

void upkeep_run(Upkeep *upkeep, const Subnet *subnet, int64_t now_ms, Ledger *ledger)
{
    if (upkeep->has_everything)
        cleanup_note_all_ports(&upkeep->cleanup, subnet, ledger);
    cleanup_run(&upkeep->cleanup, subnet, ledger);
    if (upkeep->has_partitions)
        check_partitions(upkeep, subnet, ledger);
    leases_scan_ended(subnet->leases, now_ms, end_service, ledger);
    upkeep->has_partitions = upkeep->has_everything = false;
}
