#include <inttypes.h>

#include "db/format.h"
#include "db/pkey_homes.h"
#include "model/pkey_table.h"
#include "sm/key_hold.h"
#include "sm/pkey_reuse.h"
#include "sm/pkeys.h"
#include "sm/plan.h"
#include "sm/reregister.h"
#include "sm/steps.h"

typedef struct {
    Sm *sm;
    GArray *members, *wanted;
    PkeyGrants *grants;
    KeyHold hold;
    bool spares_live_ports;
    bool may_move_homes; /* Not by a policy that is in doubt, and not before the cluster's format has them. */
} Planner;

static Planner planner_start(Sm *sm, const GArray *only)
{
    Planner planner = {.sm = sm,
                       .members = g_array_copy(sm->member_guids),
                       .wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant)),
                       .hold = key_hold_of(sm),
                       .spares_live_ports = key_hold_spares_live_ports(sm)};

    planner.may_move_homes = db_format(sm->view) >= FORMAT_WITH_HOST_CARE && !planner.spares_live_ports;
    g_array_append_val(planner.members, sm->self->guid);
    planner.grants = pkey_grants_new(&sm->policy, planner.members, only);
    return planner;
}

static void planner_clear(Planner *planner)
{
    pkey_grants_free(planner->grants);
    g_array_unref(planner->members);
    g_array_unref(planner->wanted);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Planner, planner_clear)

static size_t table_bytes(const Sm *sm, const Port *port)
{
    return pkey_blocks(sm, port) * PKEY_BLOCK_KEYS * sizeof(uint16_t);
}

/* The device's table if that is known, with each planned key that it lacks back in its place if that is free. */
static uint16_t *starting_table(const Sm *sm, Port *port)
{
    const uint16_t *found = port_notes(port)->found_pkeys;
    uint16_t *table = pkeys_as_planned(sm, port);
    unsigned size = pkey_capacity(&sm->policy.options, port);

    for (unsigned i = 0; found && i < size; i++)
        if (found[i] || (table[i] && pkey_table_find(found, size, table[i]) >= 0))
            table[i] = found[i];
    return table;
}

static void note_work(Sm *sm, Node *node)
{
    if (!node_notes(node)->has_pkey_work)
        g_ptr_array_add(sm->pkey_nodes, node);
    node_notes(node)->has_pkey_work = true;
}

/* The SA ends a port's memberships when the plan takes its key. A host that never loses the key does not know. */
static void tell_of_unseen_return(Sm *sm, Port *port, const uint16_t *before, const PkeyTable *table)
{
    const uint16_t *found = port_notes(port)->found_pkeys;

    for (unsigned i = 0; i < table->size && !port->has_pkeys && port->info.state == PORT_ACTIVE; i++) {
        uint16_t key = table->keys[i];

        if (key && !pkey_table_has_partition(before, table->size, key) &&
            (!found || pkey_table_has_partition(found, table->size, key))) {
            reregister_later(sm, port);
            return;
        }
    }
}

static bool arrange_end_port(const Planner *planner, Port *port, uint16_t *keys, unsigned room)
{
    Sm *sm = planner->sm;
    unsigned size = pkey_capacity(&sm->policy.options, port);
    g_autofree uint16_t *before = pkeys_as_planned(sm, port), *homes = pkeys_as_planned(sm, port);

    db_pkey_homes_get(sm->view, port->guid, homes, size);
    if (!port->freed_pkey_slots)
        port->freed_pkey_slots = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    /* Tables leave the factory with the default key at index 0, which says nothing of where it belongs. */
    if (port->info.state != PORT_ACTIVE && (keys[0] & PKEY_BASE) == PKEY_DEFAULT &&
        pkey_table_has_partition(homes, size, PKEY_DEFAULT) && (homes[0] & PKEY_BASE) != PKEY_DEFAULT)
        keys[0] = 0;
    PkeyTable table = {keys, size, port->freed_pkey_slots, homes, planner->may_move_homes};
    bool fits = pkey_table_arrange(&table, room, planner->wanted);

    tell_of_unseen_return(sm, port, before, &table);
    if (planner->may_move_homes && port->lid) {
        pkey_table_note_homes(keys, size, homes);
        db_pkey_homes_put(sm->batch, port->guid, homes, size);
    }
    return fits;
}

static bool plan_table(const Planner *planner, Port *port, unsigned room)
{
    Sm *sm = planner->sm;
    PortNotes *notes = port_notes(port);
    unsigned size = pkey_capacity(&sm->policy.options, port);
    g_autofree uint16_t *before = pkeys_as_planned(sm, port), *keys = starting_table(sm, port);
    bool fits = port->guid ? arrange_end_port(planner, port, keys, room)
                           : pkey_table_arrange(&(PkeyTable){.keys = keys, .size = size}, room, planner->wanted);

    if (port->has_pkeys && memcmp(keys, before, table_bytes(sm, port)) == 0)
        return fits;
    if (port->has_pkeys)
        notes->found_pkeys = g_steal_pointer(&before);
    port_set_pkeys(port, keys, size);
    port->has_pkeys = notes->found_pkeys && memcmp(keys, notes->found_pkeys, table_bytes(sm, port)) == 0;
    notes->drops_pkeys = false;
    if (port->has_pkeys)
        g_clear_pointer(&notes->found_pkeys, g_free);
    else
        note_work(sm, port->node);
    touch(sm, port->node);
    return fits;
}

/* Leaves in `wanted` only what the end port got. */
static void drop_unplaced(GArray *wanted, const Port *port)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < wanted->len; i++)
        if (pkey_table_find(port->pkeys, port->pkey_count, g_array_index(wanted, PkeyGrant, i).pkey) >= 0)
            g_array_index(wanted, PkeyGrant, kept++) = g_array_index(wanted, PkeyGrant, i);
    g_array_set_size(wanted, kept);
}

static Port *facing_port(const Port *port)
{
    return port->peer && port->peer->node->sw ? port->peer : NULL;
}

static bool holds(const Sm *sm, Port *port, uint16_t pkey)
{
    const uint16_t *found = port_notes(port)->found_pkeys;

    return found ? pkey_table_find(found, pkey_capacity(&sm->policy.options, port), pkey) >= 0
                 : port->has_pkeys && pkey_table_find(port->pkeys, port->pkey_count, pkey) >= 0;
}

static void adopt_table(Sm *sm, Port *port)
{
    PortNotes *notes = port_notes(port);

    if (!notes->found_pkeys)
        return;
    port_set_pkeys(port, notes->found_pkeys, pkey_capacity(&sm->policy.options, port));
    port->has_pkeys = true;
    g_clear_pointer(&notes->found_pkeys, g_free);
    touch(sm, port->node);
}

static void leave_as_found(Sm *sm, Port *port)
{
    adopt_table(sm, port);
    if (facing_port(port))
        adopt_table(sm, facing_port(port));
}

/* Limited members reach the SA only through a full one. */
static void want_own_keys_and_full_default(GArray *wanted, const Port *port)
{
    g_array_set_size(wanted, 0);
    g_array_append_val(wanted, ((PkeyGrant){.pkey = PKEY_DEFAULT | PKEY_FULL}));
    for (unsigned i = 0; i < port->pkey_count; i++)
        if (port->pkeys[i] && (port->pkeys[i] & PKEY_BASE) != PKEY_DEFAULT)
            g_array_append_val(wanted, ((PkeyGrant){port->pkeys[i], .wants_index0 = i == 0}));
    g_array_sort(wanted, pkey_grant_compare);
}

/* The right policy may give or take any key. So a port in use stays as it is, and one that comes up keeps only what it
 * holds and this policy allows. The full default key is how tables leave the factory. True if nothing is to be planned.
 */
static bool hold_back(Planner *planner, Port *port)
{
    Sm *sm = planner->sm;
    GArray *wanted = planner->wanted;
    bool is_in_use = port_is_live(port);
    bool is_member = false, lacks_any = false;
    unsigned kept = 0;

    for (unsigned i = 0; i < planner->members->len; i++)
        is_member |= g_array_index(planner->members, uint64_t, i) == port->guid;
    for (unsigned i = 0; i < wanted->len; i++) {
        PkeyGrant grant = g_array_index(wanted, PkeyGrant, i);
        bool is_default = (grant.pkey & PKEY_BASE) == PKEY_DEFAULT;
        bool has = is_default && !is_in_use ? is_member || !(grant.pkey & PKEY_FULL) : holds(sm, port, grant.pkey);

        lacks_any |= !has;
        if (!has && is_default)
            grant.pkey = PKEY_DEFAULT;
        if ((has || is_default) && !(kept && g_array_index(wanted, PkeyGrant, kept - 1).pkey == grant.pkey))
            g_array_index(wanted, PkeyGrant, kept++) = grant;
    }
    g_array_set_size(wanted, kept);
    port_notes(port)->is_held_back = lacks_any;
    if (!is_in_use)
        return false;
    leave_as_found(sm, port);
    if (!is_member || !port->has_pkeys || holds(sm, port, PKEY_DEFAULT | PKEY_FULL))
        return true;
    want_own_keys_and_full_default(wanted, port);
    return false;
}

static void plan_end_port(Planner *planner, Port *port)
{
    Sm *sm = planner->sm;
    Port *facing = facing_port(port);
    GArray *wanted = planner->wanted;

    pkey_grants_for(planner->grants, port->guid, port->node->info.type, wanted);
    pkey_reuse_withhold(sm, port, wanted);
    port_notes(port)->is_held_back = false;
    port_notes(port)->unapplied = (KeyDifference){0};
    if (planner->hold != KEY_HOLD_NONE && port_is_unread(port)) {
        leave_as_found(sm, port);
        return;
    }
    if (planner->spares_live_ports && hold_back(planner, port))
        return;
    port_notes(port)->lacks_pkey_room = !plan_table(planner, port, pkey_room(&sm->policy.options, port, wanted));
    if (port_notes(port)->lacks_pkey_room) {
        sm->has_pkey_shortfall = true;
        drop_unplaced(wanted, port);
    }
    if (facing && pkey_blocks(sm, facing)) {
        pkey_grants_for_switch(wanted);
        plan_table(planner, facing, UINT_MAX);
    } else if (facing && (facing->has_pkeys || facing->pkey_count)) {
        port_set_pkeys(facing, NULL, 0);
        facing->has_pkeys = false;
        touch(sm, facing->node);
    }
}

static void note_unapplied(Planner *planner, Port *port)
{
    Sm *sm = planner->sm;

    pkey_grants_for(planner->grants, port->guid, port->node->info.type, planner->wanted);
    port_notes(port)->unapplied = port_key_difference(sm, port, planner->wanted);
    sm->has_pkey_shortfall = true;
}

static void plan_and_compare(Planner *planner, Port *port)
{
    plan_end_port(planner, port);
    if (planner->hold == KEY_HOLD_ON)
        note_unapplied(planner, port);
}

void pkeys_plan_tenants(Sm *sm)
{
    g_autoptr(GArray) guids = g_steal_pointer(&sm->tenant_ports);

    if (guids)
        guids_sort(guids);
    g_auto(Planner) planner = planner_start(sm, guids);

    sm->tenant_ports = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    sm->wants_pkeys = sm->has_pkey_shortfall = false;
    for (unsigned i = 0; guids && i < guids->len; i++) {
        Port *port = fabric_port(sm->fabric, g_array_index(guids, uint64_t, i));

        if (port)
            plan_and_compare(&planner, port);
    }
    if (guids)
        return;
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->guid)
                plan_and_compare(&planner, port);
}

static bool needs_plan(Sm *sm, Port *port)
{
    Port *facing = facing_port(port);

    return !port->has_pkeys || node_notes(port->node)->is_dirty ||
           (facing && pkey_blocks(sm, facing) && !facing->has_pkeys);
}

/* True if that changes what any port may get. */
static bool review_hold(Sm *sm)
{
    KeyHold before = key_hold_of(sm);

    if (!key_hold_is_under_review(sm))
        return false;
    g_auto(Planner) planner = planner_start(sm, NULL);

    key_hold_plan(sm, planner.grants, planner.members);
    return key_hold_of(sm) != before;
}

void pkeys_plan_sweep(Sm *sm)
{
    if (review_hold(sm) || sm->replans_ports)
        g_clear_pointer(&sm->tenant_ports, g_array_unref);
    FOR_EACH_IN (node, sm->unsettled)
        FOR_EACH_PORT (port, node)
            if (sm->tenant_ports && port->guid && needs_plan(sm, port))
                g_array_append_val(sm->tenant_ports, port->guid);
    pkeys_plan_tenants(sm);
}

void pkeys_forget_work(Sm *sm)
{
    FOR_EACH_IN (node, sm->pkey_nodes) {
        node_notes(node)->has_pkey_work = false;
        FOR_EACH_PORT (port, node)
            g_clear_pointer(&port_notes(port)->found_pkeys, g_free);
    }
    g_ptr_array_set_size(sm->pkey_nodes, 0);
}

static bool would_lose_key(Planner *planner, Port *port)
{
    const FabricOptions *options = &planner->sm->policy.options;
    const uint16_t *found = port_notes(port)->found_pkeys;
    GArray *wanted = planner->wanted;

    if (!port->guid || !found || port->info.state != PORT_ACTIVE)
        return false;
    pkey_grants_for(planner->grants, port->guid, port->node->info.type, wanted);

    g_autofree uint16_t *keys = starting_table(planner->sm, port);
    unsigned size = pkey_capacity(options, port);

    if (pkey_table_arrange(&(PkeyTable){.keys = keys, .size = size}, pkey_room(options, port, wanted), wanted))
        return false;
    for (unsigned i = 0; i < wanted->len; i++) {
        uint16_t pkey = g_array_index(wanted, PkeyGrant, i).pkey;

        if (pkey_table_has_partition(found, size, pkey) && !pkey_table_has_partition(keys, size, pkey))
            return true;
    }
    return false;
}

/* OpenSM turns enforcement off where a switch port's table is too small. Here the host would lose keys instead, which
 * the operator must get to decide. */
static void check_room(Sm *sm)
{
    if (sm->sweep_number)
        return;
    g_auto(Planner) planner = planner_start(sm, NULL);
    bool was_blocked = sm->is_blocked;
    uint64_t first = 0;
    unsigned count = 0;

    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            port_notes(port)->would_lose_pkey = would_lose_key(&planner, port);
            if (port_notes(port)->would_lose_pkey && !count++)
                first = port->guid;
        }
    }
    sm->is_blocked = count > 0;
    if (!sm->is_blocked || sm->duty == SM_OBSERVE)
        return;
    if (!was_blocked)
        g_warning("takeover stopped ports=%u first=0x%016" PRIx64
                  " reason=\"they would lose P_Keys in use for lack of room; qsmctl status lists them\"",
                  count, first);
    plan_forget_findings(sm);
    job_skip_to(sm, NULL);
}

const Step step_check_pkey_room = {.drained = check_room};
