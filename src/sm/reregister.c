#include "sm/reregister.h"

#include "base/message.h"
#include "db/lapses.h"
#include "model/pkey_grants.h"
#include "proto/records.pb-c.h"
#include "sm/ports.h"
#include "sm/settings.h"
#include "sm/steps.h"

static void list_port(Sm *sm, uint64_t guid)
{
    g_array_append_val(sm->untold_ports, guid);
    sm->wants_reregister = true;
}

static void set_debt(Sm *sm, Port *port, bool is_owed)
{
    if (port->must_reregister != is_owed)
        touch(sm, port->node);
    port->must_reregister = is_owed;
}

void reregister_later(Sm *sm, Port *port)
{
    if (!(port->info.capabilities & CAPABILITY_REREGISTER) || port->node->sw || sm->duty == SM_OBSERVE)
        return;
    set_debt(sm, port, true);
    list_port(sm, port->guid);
}

void reregister_meet(Sm *sm, Port *port)
{
    port->lapse_seen = db_lapse_get(sm->view, port->guid);
    if (port->info.state == PORT_ACTIVE) /* Its host saw no event, and believes that it is still joined. */
        reregister_later(sm, port);
}

static void note_lapse(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *sm)
{
    if (after)
        list_port(sm, key->id[0]);
}

void reregister_follow(Sm *sm, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_LAPSE, 0), 0, note_lapse, sm);
}

void reregister_load(Sm *sm)
{
    reregister_follow(sm, NULL, sm->view);
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->must_reregister)
                list_port(sm, port->guid);
}

static uint32_t lid_of(GBytes *value)
{
    scoped_message Pb__Lid *record = value ? message_unpack(&pb__lid__descriptor, value) : NULL;

    return record ? record->lid : 0;
}

static void note_new_lid(const DbKey *key G_GNUC_UNUSED, GBytes *before, GBytes *after, void *is_renumbered)
{
    *(bool *)is_renumbered |= before && after && lid_of(before) != lid_of(after);
}

static bool loses_live_lid(const Port *port)
{
    return port->guid && port->lid && !port->node->sw && port->info.state == PORT_ACTIVE &&
           port->info.settings.lid != port->lid;
}

/* IPoIB keeps a path until it is told to register again, and any host may have one to a port that is renumbered. */
void reregister_plan(Sm *sm)
{
    bool is_renumbered = false;

    db_compare(sm->batch->base, sm->batch->view, DB_KEY(DB_LID, 0), 0, note_new_lid, &is_renumbered);
    FOR_EACH_IN (node, sm->unsettled)
        FOR_EACH_PORT (port, node)
            is_renumbered |= !sm->is_up && loses_live_lid(port); /* An earlier master may have told of that one. */
    if (!is_renumbered)
        return;
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->guid && port->info.state == PORT_ACTIVE)
                reregister_later(sm, port);
}

/* False once nothing is owed. */
static bool review_debt(Sm *sm, Port *port)
{
    uint64_t lapse = db_lapse_get(sm->view, port->guid);

    if (lapse != port->lapse_seen) {
        port->lapse_seen = lapse;
        port->must_reregister |= lapse && port->info.capabilities & CAPABILITY_REREGISTER;
        touch(sm, port->node);
    }
    /* Going Active tells a host to start afresh. A mute port may have done so already, unseen. */
    if (port->info.state != PORT_ACTIVE && !is_mute(port))
        set_debt(sm, port, false);
    return port->must_reregister;
}

static void begin(Sm *sm)
{
    g_autoptr(GHashTable) queued = g_hash_table_new(NULL, NULL);
    GArray *guids = sm->untold_ports;
    unsigned kept = 0;

    sm->wants_reregister = false;
    guids_sort(guids);
    for (unsigned i = 0; i < guids->len; i++) {
        Port *port = fabric_port(sm->fabric, g_array_index(guids, uint64_t, i));

        if (!port || !review_debt(sm, port))
            continue;
        g_array_index(guids, uint64_t, kept++) = port->guid;
        if (g_hash_table_add(queued, port->node))
            step_queue(sm, port->node);
    }
    g_array_set_size(guids, kept);
}

static bool visit(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (port && port->must_reregister && port->lid && sm->self->lid && !is_mute(port)) {
        PortSettings wanted = port_settings_wanted(sm, port);
        SmpData data = port_info_encode(&port->answer, &wanted, PORT_KEEP_STATE, true);

        step_set(sm, port, UMAD_SM_ATTR_PORT_INFO,
                 port_info_modifier(port->number, port_capabilities(port) & CAPABILITY_EXTENDED_SPEEDS), &data);
    }
    return port != NULL;
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    port_take_answer(sm, port, request, answer);
    if (answer && request->method == UMAD_METHOD_SET)
        set_debt(sm, port, false);
}

const Step step_reregister = {begin, visit, answered, NULL};
