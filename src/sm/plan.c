#include "sm/plan.h"

#include "base/message.h"
#include "db/fabric.h"
#include "db/former_names.h"
#include "db/pkey_homes.h"
#include "sm/absences.h"
#include "sm/focus.h"
#include "sm/lft.h"
#include "sm/m_keys.h"
#include "sm/multicast.h"
#include "sm/pkeys.h"
#include "sm/qos_plan.h"
#include "sm/quarantine.h"
#include "sm/reregister.h"
#include "sm/settings.h"
#include "sm/steps.h"
#include "sm/unicast.h"

static Pb__Sweep *last_sweep(const Sm *sm)
{
    return db_get_message(sm->view, DB_KEY(DB_SWEEP, 0), &pb__sweep__descriptor);
}

void plan_load(Sm *sm)
{
    scoped_message Pb__Sweep *sweep = last_sweep(sm);

    sm->sweep_number = sweep ? sweep->number : 0;
    routing_load(sm);
}

static void store_nodes(Sm *sm)
{
    for (unsigned i = 0; i < sm->dirty->len; i++) {
        uint64_t guid = g_array_index(sm->dirty, uint64_t, i);
        Node *node = fabric_node(sm->fabric, guid);

        if (!node || node_notes(node)->is_dirty)
            absences_note(sm, guid);
        if (!node) {
            db_former_names_note(sm->batch, guid);
            db_node_delete(sm->batch, guid);
            continue;
        }
        if (node_notes(node)->is_dirty)
            db_node_put(sm->batch, node);
        node_notes(node)->is_listed = node_notes(node)->is_dirty = false;
        if (node->sw)
            db_held_blocks_put(sm->batch, node);
    }
    g_array_set_size(sm->dirty, 0);
}

/* An observer's plan goes into a view of its own. */
static void send_batch(Sm *sm)
{
    DbBatch *batch = g_steal_pointer(&sm->batch);

    if (sm->duty == SM_OBSERVE) {
        sm_follow(sm, batch->view);
        sm_committed(sm, true);
        db_batch_free(batch);
    } else {
        sm->is_committing = true;
        sm->hooks.commit(sm->hooks.user, sm->fence_token, batch);
    }
}

void plan_commit_progress(Sm *sm)
{
    store_nodes(sm);
    if (db_batch_is_empty(sm->batch))
        g_clear_pointer(&sm->batch, db_batch_free);
    else
        send_batch(sm);
}

static void commit(Sm *sm, bool is_finished)
{
    scoped_message Pb__Sweep *last = last_sweep(sm);
    Pb__Sweep record = PB__SWEEP__INIT;

    store_nodes(sm);
    if (db_batch_is_empty(sm->batch) && !(is_finished && last && !last->is_finished)) {
        g_clear_pointer(&sm->batch, db_batch_free);
        return;
    }
    if (!last || last->is_finished || !is_finished)
        sm->sweep_number++;
    record.epoch = sm->view->epoch;
    record.number = sm->sweep_number;
    record.is_finished = is_finished;
    db_put_message(sm->batch, DB_KEY(DB_SWEEP, 0), &record.base);
    send_batch(sm);
}

static void plan_links(Sm *sm, Node *node)
{
    bool is_dark = node->sw != NULL;

    FOR_EACH_PORT (port, node) {
        uint8_t mtu = port->peer || port->guid ? agreed_mtu(port) : 0;

        if (port->mtu != mtu)
            touch(sm, node);
        port->mtu = mtu;
        is_dark &= !port->number || port->info.state != PORT_ACTIVE;
    }
    node_notes(node)->is_dark = is_dark || (node->sw && !node->sw->info.settings.lft_top);
}

static void plan_all(Sm *sm)
{
    sm->wants_plan = sm->opens_trunks_last = sm->changes_live_routes = false;
    sm->batch = db_batch_new(sm->view);
    FOR_EACH_IN (node, sm->unsettled)
        plan_links(sm, node);
    quarantine_plan(sm);
    absences_plan(sm);
    unicast_plan(sm);
    reregister_plan(sm);
    db_pkey_homes_prune(sm->batch);
    pkeys_plan_sweep(sm);
    m_keys_plan(sm);
    qos_plan(sm);
    sm->replans_ports = false;
    focus_choose(sm);
    multicast_mark_all(sm);
    multicast_plan(sm);
    routing_store(sm);
    commit(sm, false);
}

static void plan_pkeys(Sm *sm)
{
    sm->batch = db_batch_new(sm->view);
    pkeys_plan_tenants(sm);
    commit(sm, false);
}

static void plan_trees(Sm *sm)
{
    sm->batch = db_batch_new(sm->view);
    multicast_plan(sm);
    routing_store(sm);
    commit(sm, false);
}

void plan_forget_findings(Sm *sm)
{
    lft_forget_waves(sm);
    pkeys_forget_work(sm);
    FOR_EACH_NODE (node, sm->fabric) {
        NodeNotes *notes = node->notes;

        if (!notes)
            continue;
        if (notes->lft_found)
            memset(notes->lft_known, 0, sizeof notes->lft_known);
        g_clear_pointer(&notes->lft_found, g_free);
        g_clear_pointer(&notes->lft_to_pave, g_free);
        g_clear_pointer(&notes->mft_found, g_hash_table_unref);
        for (unsigned number = 0; number <= node->info.port_count; number++)
            g_clear_pointer(&notes->ports[number].found_pkeys, g_free);
    }
}

static void finish(Sm *sm)
{
    plan_forget_findings(sm);
    sm->batch = db_batch_new(sm->view);
    commit(sm, true);
}

static void finish_pkeys(Sm *sm)
{
    pkeys_forget_work(sm);
    sm->batch = db_batch_new(sm->view);
    commit(sm, true);
}

const Step step_plan_all = {.begin = plan_all};
const Step step_plan_pkeys = {.begin = plan_pkeys};
const Step step_plan_trees = {.begin = plan_trees};
const Step step_finish = {.begin = finish};
const Step step_finish_pkeys = {.begin = finish_pkeys};
