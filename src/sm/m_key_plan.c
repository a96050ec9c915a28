/* A port is only ever given the key of its committed record. One that has another key is changed with both on record,
 * and few at a time: a successor may spend a timeout on each of those to learn which it has. */
#include "db/m_keys.h"
#include "sm/m_keys.h"
#include "sm/plan.h"
#include "sm/ports.h"
#include "sm/report.h"
#include "sm/steps.h"

enum { PORTS_IN_DOUBT = 64 };

static void plan_port(Sm *sm, Port *port)
{
    uint64_t shown = port->info.settings.m_key;

    if (port_info_may_hide_m_key(&port->answer) && db_get(sm->view, DB_KEY(DB_M_KEY, port->guid)))
        return;
    db_m_keys_put(sm->batch, port->guid, (PortKeys){.key = shown ? shown : sm->policy.options.m_key});
}

void m_keys_plan(Sm *sm)
{
    FOR_EACH_IN (node, sm->unsettled) {
        if (!sm->replans_ports && !node_notes(node)->is_dirty)
            continue;
        FOR_EACH_PORT (port, node)
            if (port->guid && !is_mute(port))
                plan_port(sm, port);
    }
}

static void begin(Sm *sm)
{
    KeyChange *change = m_keys_change(sm);

    g_ptr_array_set_size(change->ports, 0);
    change->next_node = 0;
    change->is_written = true;
}

static void settle_written(Sm *sm, KeyChange *change)
{
    uint64_t wanted = sm->policy.options.m_key;
    bool has_manager = false;

    for (unsigned i = 0; i < change->ports->len; i++) {
        const Port *port = change->ports->pdata[i];

        if (port->info.settings.m_key == wanted)
            db_m_keys_put(sm->batch, port->guid, (PortKeys){.key = wanted});
        has_manager |= port == sm->self || port->info.capabilities & CAPABILITY_IS_SM;
    }
    g_ptr_array_set_size(change->ports, 0);
    if (has_manager) /* The polls of that port need its new key at once. */
        report_send(sm);
}

static void choose_next(Sm *sm, KeyChange *change)
{
    uint64_t wanted = sm->policy.options.m_key;

    while (change->next_node < sm->fabric->nodes->len && change->ports->len < PORTS_IN_DOUBT) {
        Node *node = sm->fabric->nodes->pdata[change->next_node++];

        FOR_EACH_PORT (port, node) {
            if (!port->guid || port->info.settings.m_key == wanted || is_mute(port) ||
                db_m_keys_get(sm->view, port->guid).key == wanted)
                continue;
            db_m_keys_put(sm->batch, port->guid, (PortKeys){wanted, port->info.settings.m_key});
            g_ptr_array_add(change->ports, port);
            node_notes(node)->is_settled = false;
            port_notes(port)->is_in_focus = true;
        }
    }
}

/* In turn it commits a group of changes, and writes them. */
static void drained(Sm *sm)
{
    KeyChange *change = m_keys_change(sm);

    if (!change->is_written) {
        change->is_written = true;
        for (unsigned i = 0; i < change->ports->len; i++)
            port_write_settings(sm, change->ports->pdata[i]);
        if (vl15_outstanding(sm->vl15))
            return;
    }
    bool has_written = change->ports->len > 0;

    sm->batch = db_batch_new(sm->view);
    settle_written(sm, change);
    choose_next(sm, change);
    change->is_written = change->ports->len == 0;
    if (has_written || !change->is_written)
        plan_commit_progress(sm);
    else
        g_clear_pointer(&sm->batch, db_batch_free);
}

const Step step_change_m_keys = {begin, NULL, port_take_answer, drained};
