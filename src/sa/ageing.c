#include "sa/ageing.h"

#include "base/clock.h"
#include "db/lapses.h"

enum { MAX_REMEMBERED_JOINS = 1 << 15 }; /* For one port. One that has more keeps all its groups. */

/* The items of `ports`. */
#define RENEWS ((Gid){.id = 1})
#define WAS_TOLD ((Gid){.id = 2})
#define HAD_SM_LID(lid) ((Gid){1, lid})

void ageing_init(Ageing *ageing)
{
    *ageing = (Ageing){.due_ms = NEVER, .joined = tally_new(), .ports = tally_new()};
}

void ageing_clear(Ageing *ageing)
{
    g_hash_table_unref(ageing->joined);
    g_hash_table_unref(ageing->ports);
}

void ageing_restart(Ageing *ageing, int64_t now_ms, bool watches)
{
    ageing->due_ms = watches ? now_ms + AGEING_MS : NEVER;
    ageing->ended = 0;
    g_hash_table_remove_all(ageing->joined);
    g_hash_table_remove_all(ageing->ports);
}

/* True if it is news. */
static bool note(Tally *tally, uint64_t guid, Gid item)
{
    bool is_new = !tally_count(tally, guid, item);

    tally_add(tally, guid, item, is_new);
    return is_new;
}

typedef struct {
    Ageing *ageing;
    const Subnet *subnet;
    int64_t now_ms;
    bool has_followed;
} Watch;

/* ClientReregister goes with each change of a port's SM LID. A restart in place changes none, and then a repeated join
 * says nothing of the port's other groups. */
static void watch_node(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Watch *watch = user;
    Tally *ports = watch->ageing->ports;
    Node *node = fabric_node(watch->subnet->fabric, key->id[0]);

    if (!node)
        return;
    FOR_EACH_PORT (port, node) {
        if (!port->guid || !(port->info.capabilities & CAPABILITY_REREGISTER))
            continue;
        bool was_known = tally_size(ports, port->guid) > tally_count(ports, port->guid, RENEWS);

        if (note(ports, port->guid, HAD_SM_LID(port->info.settings.sm_lid)) && watch->has_followed && was_known &&
            note(ports, port->guid, WAS_TOLD))
            watch->ageing->due_ms = watch->now_ms + AGEING_MS;
    }
}

static void watch_lapse(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Watch *watch = user;
    const Port *port = fabric_port(watch->subnet->fabric, key->id[0]);

    if (!after || !port || !(port->info.capabilities & CAPABILITY_REREGISTER))
        return;
    note(watch->ageing->ports, port->guid, WAS_TOLD);
    watch->ageing->due_ms = watch->now_ms + AGEING_MS;
}

void ageing_prepare(Ageing *ageing, const Subnet *subnet, const DbView *next)
{
    if (ageing->due_ms != NEVER)
        db_compare(subnet->view, next, DB_KEY(DB_NODE, 0), 0, watch_node, &(Watch){ageing, subnet, 0, false});
}

void ageing_follow(Ageing *ageing, const Subnet *subnet, int64_t now_ms, const DbView *before)
{
    if (ageing->due_ms != NEVER)
        db_compare(before, subnet->view, DB_KEY(DB_NODE, 0), 0, watch_node, &(Watch){ageing, subnet, now_ms, true});
    db_compare(before, subnet->view, DB_KEY(DB_LAPSE, 0), 0, watch_lapse, &(Watch){ageing, subnet, now_ms, true});
}

void ageing_note_join(Ageing *ageing, uint64_t guid, Gid mgid, bool is_renewal)
{
    if (ageing->due_ms == NEVER || tally_size(ageing->joined, guid) >= MAX_REMEMBERED_JOINS)
        return;
    if (note(ageing->joined, guid, mgid) && is_renewal)
        note(ageing->ports, guid, RENEWS);
}

typedef struct {
    const Ageing *ageing;
    const Ledger *ledger;
    uint64_t guid;
} Renewer;

/* What another port has joined for it is not its own to renew. */
static bool is_wanted(const Group *group, const void *user)
{
    const Renewer *renewer = user;

    return tally_count(renewer->ageing->joined, renewer->guid, group->parameters.mgid) ||
           db_member_get(renewer->ledger->view, group, renewer->guid).is_proxy;
}

/* A mute port may still be waiting for it. */
static bool was_told(const Ageing *ageing, const Subnet *subnet, const Port *port)
{
    return tally_count(ageing->ports, port->guid, WAS_TOLD) && !port->must_reregister &&
           port->lapse_seen == db_lapse_get(subnet->view, port->guid);
}

void ageing_run(Ageing *ageing, const Subnet *subnet, int64_t now_ms, Ledger *ledger)
{
    if (now_ms < ageing->due_ms)
        return;
    g_autoptr(GArray) guids = tally_owners(ageing->joined);
    unsigned work = 0;

    for (unsigned i = 0; i < guids->len; i++) {
        uint64_t guid = g_array_index(guids, uint64_t, i);
        const Port *port = subnet_port(subnet, (SaGid){subnet->policy.options.subnet_prefix, guid});
        unsigned memberships = ledger->memberships.total;

        if (!port || !tally_count(ageing->ports, guid, RENEWS) || !was_told(ageing, subnet, port) ||
            tally_size(ageing->joined, guid) >= MAX_REMEMBERED_JOINS)
            continue;
        if (work >= SA_CLEANUP_SLICE) /* The next batch goes on with those that still have the mark. */
            return;
        work += tally_size(ledger->groups_by_port, guid);
        ledger_leave_groups(ledger, guid, is_wanted, &(Renewer){ageing, ledger, guid});
        tally_add(ageing->ports, guid, RENEWS, -1);
        ageing->ended += memberships - ledger->memberships.total;
    }
    if (ageing->ended)
        g_message("memberships ended count=%u reason=\"not renewed since ClientReregister\"", ageing->ended);
    ageing_restart(ageing, now_ms, false);
}
