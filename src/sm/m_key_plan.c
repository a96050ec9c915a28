/* A port is only ever given the key of its committed record. One that has another key is changed with both on record,
 * and few at a time: a successor may spend a timeout on each of those to learn which it has. */
#include "db/format.h"
#include "sm/m_keys.h"
#include "sm/observe.h"
#include "sm/plan.h"
#include "sm/ports.h"
#include "sm/report.h"
#include "sm/steps.h"

enum { PORTS_IN_DOUBT = 64 };

bool m_keys_are_per_port(const Sm *sm)
{
    return sm->policy.options.is_m_key_auto && partitions_isolate(sm->policy.partitions);
}

/* A derived key always has a lease, or the loss of the database would lock the port until its reboot. */
unsigned m_key_lease_s(const Sm *sm, bool is_derived)
{
    unsigned lease_s = sm->policy.options.m_key_lease_period;

    return lease_s || !is_derived ? lease_s : DERIVED_LEASE_S;
}

void m_key_guard(const Sm *sm, const Port *port, PortSettings *settings)
{
    /* Not the policy's: a port is only given a key that a successor would know to try. */
    settings->m_key = db_m_keys_get(sm->view, port->guid).key;
    bool is_derived = m_key_is_derived(sm, port->guid, settings->m_key);

    settings->m_key_lease = (uint16_t)m_key_lease_s(sm, is_derived);
    settings->m_key_protection = is_derived ? 1 : (uint8_t)sm->policy.options.m_key_protection_level;
}

/* While the secret is yet to be made, a port keeps what it has. */
static uint64_t key_wanted(const Sm *sm, const Port *port, bool is_per_port)
{
    if (!is_per_port)
        return sm->policy.options.m_key;
    return m_keys_secret(sm)->exists ? key_secret_m_key(m_keys_secret(sm), port->guid) : port->info.settings.m_key;
}

bool m_key_would_change(const Sm *sm, const Port *port)
{
    bool is_per_port = m_keys_are_per_port(sm);

    return (is_per_port && !m_keys_secret(sm)->exists) ||
           key_wanted(sm, port, is_per_port) != port->info.settings.m_key;
}

/* Without a quorum the secret would die with this master, and lock its successor out. */
static void plan_secret(Sm *sm)
{
    if (!m_keys_secret(sm)->exists && !sm->view->holdover.stripes && sm->duty != SM_OBSERVE &&
        db_format(sm->view) >= FORMAT_WITH_HOST_CARE)
        sm->has_failures |= !db_key_secret_create(sm->batch);
}

static void plan_port(Sm *sm, Port *port, bool is_per_port)
{
    uint64_t shown = port->info.settings.m_key;

    if (port_info_may_hide_m_key(&port->answer) && db_get(sm->view, DB_KEY(DB_M_KEY, port->guid)))
        return;
    db_m_keys_put(sm->batch, port->guid, (PortKeys){.key = shown ? shown : key_wanted(sm, port, is_per_port)});
}

void m_keys_plan(Sm *sm)
{
    bool is_per_port = m_keys_are_per_port(sm);

    if (is_per_port)
        plan_secret(sm);
    FOR_EACH_IN (node, sm->unsettled) {
        if (!sm->replans_ports && !node_notes(node)->is_dirty)
            continue;
        FOR_EACH_PORT (port, node)
            if (port->guid && !is_mute(port))
                plan_port(sm, port, is_per_port);
    }
}

static void begin(Sm *sm)
{
    KeyChange *change = m_keys_change(sm);

    g_ptr_array_set_size(change->ports, 0);
    change->next_node = 0;
    change->stage = KEYS_TO_CHOOSE;
}

static void settle_written(Sm *sm, KeyChange *change)
{
    bool has_manager = false;

    for (unsigned i = 0; i < change->ports->len; i++) {
        const Port *port = change->ports->pdata[i];
        uint64_t wanted = db_m_keys_get(sm->view, port->guid).key;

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
    bool is_per_port = m_keys_are_per_port(sm);

    while (change->next_node < sm->fabric->nodes->len && change->ports->len < PORTS_IN_DOUBT) {
        Node *node = sm->fabric->nodes->pdata[change->next_node++];

        FOR_EACH_PORT (port, node) {
            /* A settled port has its key, and deriving that again in each sweep would cost as the fabric's size. */
            if (!port->guid || is_mute(port) || (is_per_port && node_notes(node)->is_settled))
                continue;
            uint64_t wanted = key_wanted(sm, port, is_per_port);

            if (port->info.settings.m_key == wanted || db_m_keys_get(sm->view, port->guid).key == wanted)
                continue;
            db_m_keys_put(sm->batch, port->guid, (PortKeys){wanted, port->info.settings.m_key});
            g_ptr_array_add(change->ports, port);
            node_notes(node)->is_settled = false;
            port_notes(port)->is_in_focus = true;
        }
    }
}

/* In turn it commits a group of changes, and writes them. The ports are read first: another manager may have pointed
 * one at itself while it had no key, and a Set that undid that unawares would leave its host asking the wrong SA. */
static void drained(Sm *sm)
{
    KeyChange *change = m_keys_change(sm);

    if (change->stage == KEYS_TO_READ) {
        change->stage = KEYS_TO_WRITE;
        for (unsigned i = 0; i < change->ports->len; i++)
            ask_port_info(sm, change->ports->pdata[i]);
        if (vl15_outstanding(sm->vl15))
            return;
    }
    if (change->stage == KEYS_TO_WRITE) {
        change->stage = KEYS_TO_CHOOSE;
        for (unsigned i = 0; i < change->ports->len; i++)
            port_write_settings(sm, change->ports->pdata[i]);
        if (vl15_outstanding(sm->vl15))
            return;
    }
    bool has_written = change->ports->len > 0;

    sm->batch = db_batch_new(sm->view);
    settle_written(sm, change);
    choose_next(sm, change);
    change->stage = change->ports->len ? KEYS_TO_READ : KEYS_TO_CHOOSE;
    if (has_written || change->ports->len)
        plan_commit_progress(sm);
    else
        g_clear_pointer(&sm->batch, db_batch_free);
}

const Step step_change_m_keys = {begin, NULL, port_take_answer, drained};
