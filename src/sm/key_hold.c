#include "sm/key_hold.h"

#include "model/pkey_table.h"
#include "sm/pkeys.h"
#include "sm/report.h"

enum { DIFFERENCES_LOGGED = 100 };

KeyHold key_hold_of(const Sm *sm)
{
    return db_key_hold_get(sm->batch ? sm->batch->view : sm->view);
}

bool key_hold_spares_live_ports(const Sm *sm)
{
    return sm->view->holdover.is_policy_stale || key_hold_of(sm) == KEY_HOLD_ON;
}

bool port_is_live(Port *end_port)
{
    if (end_port->node->sw)
        return !node_notes(end_port->node)->is_dark;
    return end_port->info.state == PORT_ACTIVE;
}

bool port_is_unread(Port *end_port)
{
    bool may_be_live = port_is_live(end_port) || is_mute(end_port);

    return may_be_live && !end_port->pkey_count && !end_port->has_pkeys && !port_notes(end_port)->found_pkeys;
}

/* Counts the keys of `table` that give a right which `other` lacks. A full key has the rights of the limited one. */
static KeyList rights_beyond(const uint16_t *table, const uint16_t *other, unsigned size)
{
    KeyList list = {0};

    for (unsigned i = 0; i < size; i++) {
        if (!table[i] || pkey_table_find(other, size, table[i]) >= 0 ||
            pkey_table_find(other, size, table[i] | PKEY_FULL) >= 0)
            continue;
        if (!list.count++)
            list.first = table[i];
    }
    return list;
}

KeyDifference port_key_difference(const Sm *sm, Port *end_port, const GArray *wanted)
{
    const FabricOptions *options = &sm->policy.options;
    const uint16_t *found = port_notes(end_port)->found_pkeys;
    unsigned size = pkey_capacity(options, end_port);
    bool is_planned = end_port->pkey_count || end_port->has_pkeys;

    if (!found && !is_planned)
        return (KeyDifference){0};
    g_autofree uint16_t *now = is_planned ? pkeys_as_planned(sm, end_port) : g_memdup2(found, size * sizeof *found);
    g_autofree uint16_t *then = g_memdup2(now, size * sizeof *now);

    pkey_table_arrange(&(PkeyTable){.keys = then, .size = size}, pkey_room(options, end_port, wanted), wanted);
    return (KeyDifference){.lost = rights_beyond(now, then, size), .gained = rights_beyond(then, now, size)};
}

static void append_keys(GString *text, const char *verb, KeyList list)
{
    if (list.count)
        g_string_append_printf(text, "%s%s P_Key 0x%04x", text->len ? ", and " : "", verb, list.first);
    if (list.count > 1)
        g_string_append_printf(text, " and %u more", list.count - 1);
}

char *key_difference_text(KeyDifference difference)
{
    GString *text = g_string_new(NULL);

    append_keys(text, "take away", difference.lost);
    append_keys(text, "add", difference.gained);
    g_string_prepend(text, "the policy would ");
    return g_string_free(text, FALSE);
}

static bool is_only_full_default(KeyList list)
{
    return !list.count || (list.count == 1 && list.first == (PKEY_DEFAULT | PKEY_FULL));
}

static bool was_master(const Port *port)
{
    return port->guid && port->info.settings.lid && port->info.settings.lid == port->info.settings.sm_lid;
}

static bool is_among(const GArray *guids, const Port *port)
{
    for (unsigned i = 0; i < guids->len; i++)
        if (g_array_index(guids, uint64_t, i) == port->guid)
            return true;
    return false;
}

static bool matches_policy(const Sm *sm, Port *port, bool as_self)
{
    g_autoptr(GArray) only = g_array_new(FALSE, FALSE, sizeof(uint64_t)), selves = g_array_copy(only);
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));

    g_array_append_val(only, port->guid);
    g_array_append_vals(selves, &port->guid, as_self);

    g_autoptr(PkeyGrants) grants = pkey_grants_new(&sm->policy, selves, only);

    pkey_grants_for(grants, port->guid, port->node->info.type, wanted);
    return !keys_differ(port_key_difference(sm, port, wanted));
}

static bool last_master_had_same_self(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (was_master(port) && port_notes(port)->found_pkeys)
                return matches_policy(sm, port, true);
    return false;
}

/* SELF moves with the role, so the same files give its keys to other ports than before. A tenant's key may move like
 * that only if the last master's port shows that its files said the same. */
static bool is_move_of_self(Sm *sm, Port *port, KeyDifference difference, bool is_member)
{
    if (is_member)
        return (!difference.lost.count && is_only_full_default(difference.gained)) ||
               (matches_policy(sm, port, false) && last_master_had_same_self(sm));
    return (was_master(port) || port->info.capabilities & CAPABILITY_IS_SM) && matches_policy(sm, port, true);
}

static bool may_hide_live_ports(Port *port)
{
    return (port_notes(port)->fault == LINK_UNANSWERED && port->info.state == PORT_ACTIVE) ||
           (port->guid && port_is_unread(port));
}

static void log_difference(const Port *port, KeyDifference difference)
{
    g_autofree char *text = key_difference_text(difference), *sentence = port_sentence(port, text);

    g_message("keys differ at %s", sentence);
}

/* A port that has a plan got it from this cluster, or was compared before. */
static KeyHold compare(Sm *sm, const PkeyGrants *grants, const GArray *member_guids)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
    bool is_complete = true;
    unsigned differing = 0;

    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            is_complete &= !may_hide_live_ports(port);
            if (!port->guid || port->pkey_count || !port_is_live(port))
                continue;
            pkey_grants_for(grants, port->guid, node->info.type, wanted);

            KeyDifference difference = port_key_difference(sm, port, wanted);

            if (keys_differ(difference) && !is_move_of_self(sm, port, difference, is_among(member_guids, port)) &&
                differing++ < DIFFERENCES_LOGGED)
                log_difference(port, difference);
        }
    }
    if (!differing)
        return is_complete ? KEY_HOLD_NONE : KEY_HOLD_COMPARING;
    g_warning("keys left as they are ports=%u reason=\"the policy differs from what the running fabric has\" "
              "remedy=\"correct the policy if need be, and then run qsmctl recover --trust-policy\"",
              differing);
    return KEY_HOLD_ON;
}

/* Under a policy that does not isolate, no host is a limited member, and none has a key that the policy lacks. */
static bool shows_isolation(Sm *sm, Port *port, const PkeyGrants *grants, GArray *wanted)
{
    const uint16_t *found = port_notes(port)->found_pkeys;
    unsigned size = pkey_capacity(&sm->policy.options, port);

    if (!port->guid || port->node->info.type != NODE_CA || !found || !port_is_live(port))
        return false;
    pkey_grants_for(grants, port->guid, NODE_CA, wanted);
    for (unsigned i = 0; i < size; i++) {
        PkeyGrant full = {.pkey = found[i] | PKEY_FULL};

        if (found[i] && (pkey_table_find(found, size, full.pkey) < 0 ||
                         !g_array_binary_search(wanted, &full, pkey_grant_compare, NULL)))
            return true;
    }
    return false;
}

static bool fabric_shows_isolation(Sm *sm, const PkeyGrants *grants)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));

    FOR_EACH_IN (node, sm->unsettled)
        FOR_EACH_PORT (port, node)
            if (shows_isolation(sm, port, grants, wanted))
                return true;
    return false;
}

static void forget_plan(Sm *sm, Port *port)
{
    if (!port || port->has_pkeys)
        return;
    port_set_pkeys(port, NULL, 0);
    touch(sm, port->node);
}

/* A port that is down keeps the backup's plan, which tells it where its keys were. */
static void forget_plans_of_live_ports(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            if (port->guid && (port_is_live(port) || is_mute(port))) {
                forget_plan(sm, port);
                forget_plan(sm, port->peer);
            }
        }
    }
}

static bool is_founding(const Sm *sm)
{
    KeyHold hold = key_hold_of(sm);

    return hold == KEY_HOLD_COMPARING || hold == KEY_HOLD_RESTORED || (hold == KEY_HOLD_NONE && !sm->sweep_number);
}

bool key_hold_is_under_review(const Sm *sm)
{
    return key_hold_of(sm) != KEY_HOLD_NONE || is_founding(sm) || sm->view->holdover.is_policy_presumed;
}

void key_hold_plan(Sm *sm, const PkeyGrants *grants, const GArray *member_guids)
{
    if (sm->duty == SM_OBSERVE || sm->view->holdover.is_policy_confirmed) {
        db_key_hold_put(sm->batch, KEY_HOLD_NONE);
    } else if (is_founding(sm)) {
        if (key_hold_of(sm) == KEY_HOLD_RESTORED)
            forget_plans_of_live_ports(sm);
        db_key_hold_put(sm->batch, compare(sm, grants, member_guids));
    } else if (key_hold_of(sm) == KEY_HOLD_NONE && fabric_shows_isolation(sm, grants)) {
        g_warning("keys left as they are reason=\"the fabric has tenants that this member's data folder knows nothing "
                  "of\" remedy=\"restore the quorum\"");
        db_key_hold_put(sm->batch, KEY_HOLD_ON);
    }
}
