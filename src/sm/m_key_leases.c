/* A wrong M_Key starts a port's lease, and the port drops its guard unless it hears the right one before that ends.
 * Sweeps leave settled hosts alone, so every port is asked in turn, a few at a time. */
#include "sm/m_keys.h"
#include "sm/observe.h"

enum { ROUNDS_IN_A_LEASE = 3, PACE_MS = 1000 };

/* 0 if no port has a lease that matters. */
static int64_t round_ms(const Sm *sm)
{
    const FabricOptions *options = &sm->policy.options;
    bool is_derived = m_keys_secret(sm)->exists && m_keys_are_per_port(sm);

    if (!is_derived && (!options->m_key || !options->m_key_protection_level))
        return 0;
    return m_key_lease_s(sm, is_derived) * 1000LL / ROUNDS_IN_A_LEASE;
}

/* Asked between jobs, and so at least as often as the audit or a sweep comes. */
bool m_keys_are_due_for_renewal(Sm *sm)
{
    int64_t whole_ms = round_ms(sm), node_ms = whole_ms / MAX(sm->fabric->nodes->len, 1);

    return whole_ms && sm->now_ms - m_keys_renewal(sm)->last_ms >= MAX(MIN(whole_ms, PACE_MS), node_ms);
}

static void begin(Sm *sm)
{
    Renewal *renewal = m_keys_renewal(sm);
    const GPtrArray *nodes = sm->fabric->nodes;
    int64_t whole_ms = round_ms(sm), passed_ms = MIN(sm->now_ms - renewal->last_ms, whole_ms);

    g_assert(whole_ms > 0);
    renewal->last_ms = sm->now_ms;
    for (int64_t due = (nodes->len * passed_ms + whole_ms - 1) / whole_ms; due > 0; due--) {
        renewal->next_node %= nodes->len;
        step_queue(sm, nodes->pdata[renewal->next_node++]);
    }
}

static bool visit(Sm *sm, Node *node)
{
    FOR_EACH_PORT (port, node)
        if (port->guid && !is_mute(port))
            ask_port_info(sm, port);
    return false;
}

/* The next sweep restores a guard that has dropped. */
static void answered(Sm *sm, Port *port, const Smp *request G_GNUC_UNUSED, const SmpData *answer)
{
    if (!answer)
        return;
    PortSettings found = port_info_decode(answer, false).settings;

    if (found.m_key == port->info.settings.m_key && found.m_key_protection == port->info.settings.m_key_protection)
        return;
    port_notes(port)->must_read = true;
    touch(sm, port->node);
    sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
}

const Step step_renew_m_keys = {begin, visit, answered, NULL};
