#include "sm/sweep.h"

#include <infiniband/umad_str.h>
#include <inttypes.h>

#include "sm/paths.h"

enum { NODE_WINDOW = 8, REFUSAL_LOG_INTERVAL_MS = 10000 };

NodeNotes *node_notes(Node *node)
{
    if (!node->notes)
        node->notes = g_malloc0(sizeof(NodeNotes) + (node->info.port_count + 1U) * sizeof(PortNotes));
    return node->notes;
}

PortNotes *port_notes(Port *port)
{
    return &node_notes(port->node)->ports[port->number];
}

Port *agent_of(Port *port)
{
    return port->node->sw ? port->node->ports : port;
}

bool is_mute(Port *port)
{
    return port_notes(agent_of(port))->is_mute;
}

void touch(Sm *sm, Node *node)
{
    NodeNotes *notes = node_notes(node);

    if (!notes->is_dirty)
        g_array_append_val(sm->dirty, node->info.guid);
    notes->is_dirty = true;
}

void step_queue(Sm *sm, Node *node)
{
    node_notes(node)->cursor = 0;
    g_queue_push_tail(&sm->queue, node);
}

void step_queue_nodes(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        step_queue(sm, node);
}

void step_queue_switches(Sm *sm)
{
    FOR_EACH_SWITCH (node, sm->fabric)
        step_queue(sm, node);
}

Port *step_next_port(Node *node)
{
    unsigned number = node_notes(node)->cursor++ + !node->sw;

    return number <= node->info.port_count ? &node->ports[number] : NULL;
}

static void note_failure(Sm *sm, Port *port, const Smp *smp, SmpOutcome outcome)
{
    sm->has_failures = true;
    if (!port || smp->attribute == UMAD_SM_ATTR_NODE_INFO)
        return;
    if (outcome != SMP_REFUSED && !is_mute(port)) {
        port_notes(agent_of(port))->is_mute = true;
        sm->has_lost_switch |= port->node->sw != NULL;
        sm->retry_wait_ms = 0;
    } else if (outcome == SMP_REFUSED && sm->now_ms - sm->refusal_logged_ms >= REFUSAL_LOG_INTERVAL_MS) {
        sm->refusal_logged_ms = sm->now_ms;
        g_warning("SMP refused node=0x%016" PRIx64 " port=%u method=%s attribute=%s modifier=0x%x",
                  port->node->info.guid, port->number, umad_method_str(UMAD_CLASS_SUBN_LID_ROUTED, smp->method),
                  umad_attribute_str(UMAD_CLASS_SUBN_LID_ROUTED, htobe16(smp->attribute)), smp->modifier);
    }
}

static void on_done(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Sm *sm = request->owner;
    Port *port = request->subject;

    if (outcome == SMP_CANCELLED)
        return;
    sm->completions++;
    if (outcome != SMP_OK)
        note_failure(sm, port, &request->smp, outcome);
    if (port) {
        NodeNotes *notes = node_notes(port->node);

        notes->in_flight--;
        if (notes->is_parked)
            g_queue_push_tail(&sm->queue, port->node);
        notes->is_parked = false;
    }
    (*sm->step)->answered(sm, port, &request->smp, outcome == SMP_OK ? answer : NULL);
}

static void request_smp(Sm *sm, Port *port, const Smp *smp)
{
    Port *attachment = port ? port_attachment(port) : NULL;
    SmpRequest request = {
        .smp = *smp,
        .target = attachment ? attachment->node->info.guid : 0,
        .epoch = smp->method == UMAD_METHOD_SET ? sm->epoch : MAD_UNFENCED,
        .done = on_done,
        .owner = sm,
        .subject = port,
    };

    request.smp.route.m_key = sm->policy.options.m_key;
    if (port)
        node_notes(port->node)->in_flight++;
    vl15_request(sm->vl15, &request);
}

void step_get(Sm *sm, Port *port, uint16_t attribute, uint32_t modifier)
{
    request_smp(sm, port, &(Smp){path_to(sm, port), UMAD_METHOD_GET, attribute, modifier, {{0}}});
}

void step_set(Sm *sm, Port *port, uint16_t attribute, uint32_t modifier, const SmpData *data)
{
    sm->sets++;
    request_smp(sm, port, &(Smp){path_to(sm, port), UMAD_METHOD_SET, attribute, modifier, *data});
}

bool step_probe(Sm *sm, Port *port)
{
    Smp smp = {.method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_NODE_INFO};

    if (port) {
        smp.route = path_to(sm, port);
        if (!smp_route_extend(&smp.route, port->number))
            return false;
    }
    request_smp(sm, port, &smp);
    return true;
}

static void begin_step(Sm *sm)
{
    if (!*sm->step)
        sm->step = NULL;
    else if ((*sm->step)->begin)
        (*sm->step)->begin(sm);
}

void job_start(Sm *sm, const Step *const *steps)
{
    sm->job = sm->step = steps;
    sm->has_failures = false;
    sm->sets = 0;
    sm->started_ms = sm->now_ms;
    begin_step(sm);
}

static void visit_next(Sm *sm)
{
    Node *node = g_queue_pop_head(&sm->queue);
    NodeNotes *notes = node_notes(node);
    unsigned in_flight = notes->in_flight;
    bool has_more;

    do
        has_more = (*sm->step)->visit(sm, node);
    while (has_more && notes->in_flight == in_flight);
    if (has_more && notes->in_flight >= NODE_WINDOW)
        notes->is_parked = true; /* So that a node that stops answering has little queued to time out. */
    else if (has_more)
        g_queue_push_head(&sm->queue, node);
}

static bool is_waiting(Sm *sm)
{
    return sm->is_committing || sm->queue.length || vl15_outstanding(sm->vl15);
}

void job_advance(Sm *sm)
{
    while (sm->step) {
        while (sm->queue.length && vl15_outstanding(sm->vl15) < sm->window)
            visit_next(sm);
        if (is_waiting(sm))
            return;
        const Step *const *step = sm->step;

        if ((*step)->drained)
            (*step)->drained(sm);
        if (sm->step == step && !is_waiting(sm)) {
            sm->step++;
            begin_step(sm);
        }
    }
}

void job_skip_to(Sm *sm, const Step *step)
{
    while (*sm->step != step)
        sm->step++;
    begin_step(sm);
}

void job_abandon(Sm *sm)
{
    vl15_cancel_all(sm->vl15);
    g_queue_clear(&sm->queue);
    FOR_EACH_NODE (node, sm->fabric) {
        node_notes(node)->in_flight = 0;
        node_notes(node)->is_parked = false;
    }
    sm->job = sm->step = NULL;
}
