#include "db/retired_pkeys.h"

#include "base/message.h"
#include "db/format.h"
#include "model/pkey_grants.h"
#include "model/pkey_table.h"
#include "proto/records.pb-c.h"

typedef struct {
    DbBatch *batch;
    const Fabric *fabric;
    const Policy *policy;
    const GArray *member_guids;
} Update;

/* What a port holds is unknown from the time that its plan changes until it has taken the new table. */
static bool may_hold(const Port *port, uint16_t pkey)
{
    return !port->has_pkeys || pkey_table_has_partition(port->pkeys, port->pkey_count, pkey);
}

/* A switch port that enforces both ways decides alone, so a host that hangs holds nobody up. */
static bool may_pass(const FabricOptions *options, const Port *port, uint16_t pkey)
{
    if (!port || !port->peer || port->info.state != PORT_ACTIVE)
        return false;
    const PortSettings *guard = &port->peer->info.settings;
    bool is_guarded = port->peer->node->sw && pkey_capacity(options, port->peer) && guard->enforces_inbound &&
                      guard->enforces_outbound;

    return may_hold(is_guarded ? port->peer : port, pkey);
}

static Pb__RetiredPkey *get(const DbView *view, uint16_t pkey)
{
    return db_get_message(view, DB_KEY(DB_RETIRED_PKEY, pkey), &pb__retired_pkey__descriptor);
}

static void put(DbBatch *batch, uint16_t pkey, const GArray *guids)
{
    Pb__RetiredPkey record = PB__RETIRED_PKEY__INIT;

    record.guids = (uint64_t *)guids->data;
    record.n_guids = guids->len;
    if (guids->len)
        db_put_message(batch, DB_KEY(DB_RETIRED_PKEY, pkey), &record.base);
    else
        db_delete(batch, DB_KEY(DB_RETIRED_PKEY, pkey));
}

static bool has_grant(const GArray *grants, uint16_t pkey)
{
    for (unsigned i = 0; i < grants->len; i++)
        if ((g_array_index(grants, PkeyGrant, i).pkey & PKEY_BASE) == pkey)
            return true;
    return false;
}

/* A port that the key's new partition takes in is no stranger there. */
static void prune(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    const Update *update = user;
    uint16_t pkey = (uint16_t)key->id[0];
    scoped_message Pb__RetiredPkey *record = message_unpack(&pb__retired_pkey__descriptor, value);
    g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (size_t i = 0; record && i < record->n_guids; i++)
        if (may_pass(&update->policy->options, fabric_port(update->fabric, record->guids[i]), pkey))
            g_array_append_val(holders, record->guids[i]);
    if (!holders->len || !db_get(update->batch->view, DB_KEY(DB_PARTITION, pkey))) {
        put(update->batch, pkey, holders);
        return;
    }
    g_autoptr(PkeyGrants) grants = pkey_grants_new(update->policy, update->member_guids, holders);
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
    g_autoptr(GArray) strangers = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (unsigned i = 0; i < holders->len; i++) {
        const Port *port = fabric_port(update->fabric, g_array_index(holders, uint64_t, i));

        pkey_grants_for(grants, port->guid, port->node->info.type, wanted);
        if (!has_grant(wanted, pkey))
            g_array_append_val(strangers, port->guid);
    }
    put(update->batch, pkey, strangers);
}

/* The fabric is asked, not the partition: a port that was revoked earlier may not have heard of that either. */
static void retire(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Update *update = user;
    uint16_t pkey = (uint16_t)key->id[0];

    if (after)
        return;
    g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    FOR_EACH_NODE (node, update->fabric)
        for (unsigned number = 1; !node->sw && number <= node->info.port_count; number++)
            if (node->ports[number].guid && may_pass(&update->policy->options, &node->ports[number], pkey))
                g_array_append_val(holders, node->ports[number].guid);
    guids_sort(holders);
    put(update->batch, pkey, holders);
}

void db_retired_pkeys_update(DbBatch *batch, const Fabric *fabric, const Policy *after, const GArray *member_guids)
{
    Update update = {batch, fabric, after, member_guids};
    g_autoptr(DbView) steady = db_view_new(batch->view);

    if (db_format(batch->base) < FORMAT_WITH_HOST_CARE)
        return;
    db_scan(steady, DB_KEY(DB_RETIRED_PKEY, 0), 0, prune, &update);
    db_compare(batch->base, steady, DB_KEY(DB_PARTITION, 0), 0, retire, &update);
}

const Port *db_retired_pkey_holder(const DbView *view, const Fabric *fabric, const FabricOptions *options,
                                   uint16_t pkey)
{
    scoped_message Pb__RetiredPkey *record = get(view, pkey);

    for (size_t i = 0; record && i < record->n_guids; i++)
        if (may_pass(options, fabric_port(fabric, record->guids[i]), pkey))
            return fabric_port(fabric, record->guids[i]);
    return NULL;
}
