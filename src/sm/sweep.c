#include "sm/sweep.h"

#include <infiniband/umad_str.h>
#include <inttypes.h>

#include "mad/qos_tables.h"
#include "mad/vendor.h"
#include "sm/m_keys.h"
#include "sm/paths.h"
#include "sm/resets.h"
#include "sm/roads.h"
#include "sm/silence.h"
#include "sm/steps.h"

enum { SLICE_MS = 500, SLEEP_MS = 3000, MAX_DOUBLINGS = 16 };
enum { NODE_WINDOW = 8, REFUSAL_LOG_INTERVAL_MS = 10000 };

NodeNotes *node_notes_new(Node *node)
{
    return node->notes = g_malloc0(sizeof(NodeNotes) + (node->info.port_count + 1U) * sizeof(PortNotes));
}

void touch_tables(Sm *sm, Node *node)
{
    NodeNotes *notes = node_notes(node);

    if (!notes->is_listed)
        g_array_append_val(sm->dirty, node->info.guid);
    notes->is_listed = true;
}

void touch(Sm *sm, Node *node)
{
    NodeNotes *notes = node_notes(node);

    touch_tables(sm, node);
    notes->is_dirty = true;
    notes->is_settled = false;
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

void step_queue_unsettled(Sm *sm)
{
    FOR_EACH_IN (node, sm->unsettled)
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
    if (attribute_is_optional(smp->attribute))
        return;
    sm->has_failures = true;
    if (!port || smp->attribute == UMAD_SM_ATTR_NODE_INFO)
        return;
    if (outcome != SMP_REFUSED) {
        fall_silent(sm, port);
    } else if (sm->now_ms - sm->refusal_logged_ms >= REFUSAL_LOG_INTERVAL_MS) {
        sm->refusal_logged_ms = sm->now_ms;
        g_warning("SMP refused node=0x%016" PRIx64 " port=%u method=%s attribute=%s modifier=0x%x",
                  port->node->info.guid, port->number, umad_method_str(UMAD_CLASS_SUBN_LID_ROUTED, smp->method),
                  umad_attribute_str(UMAD_CLASS_SUBN_LID_ROUTED, htobe16(smp->attribute)), smp->modifier);
    }
}

static bool is_about_port0(const Port *port, const Smp *smp)
{
    return smp->attribute == UMAD_SM_ATTR_PORT_INFO && port && port->node->sw && port->number == 0;
}

/* The answer as the steps take it. */
static SmpData amend(const Sm *sm, const Port *port, const Smp *request, const SmpData *answer)
{
    SmpData active;

    /* A base port 0 has no link, and may show no state. It counts as Active. */
    if (is_about_port0(port, request) && !port->node->sw->info.has_enhanced_port0 && !port_info_state(answer)) {
        active = port_info_with_state(answer, PORT_ACTIVE);
        answer = &active;
    }
    /* A port may hide the key that a Set has just given it. */
    if (request->attribute == UMAD_SM_ATTR_PORT_INFO && request->method == UMAD_METHOD_SET &&
        port_info_may_hide_m_key(answer))
        return port_info_with_m_key(answer, port_info_m_key(&request->data));
    /* PortStateChange is for the switch's manager to see and clear. */
    if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO && sm->duty == SM_OBSERVE) {
        SwitchSettings settings = switch_info_decode(answer).settings;

        return switch_info_encode(answer, &settings, false);
    }
    return *answer;
}

static void conclude(Sm *sm, const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Port *port = request->subject;
    SmpData data = outcome == SMP_OK ? amend(sm, port, &request->smp, answer) : (SmpData){0};

    if (outcome != SMP_OK)
        note_failure(sm, port, &request->smp, outcome);
    if (port) {
        NodeNotes *notes = node_notes(port->node);

        if (outcome == SMP_OK && !is_mute(port))
            port_notes(agent_of(port))->is_suspect = false;
        notes->in_flight--;
        if (notes->is_parked)
            g_queue_push_tail(&sm->queue, port->node);
        notes->is_parked = false;
    }
    (*sm->step)->answered(sm, port, &request->smp, outcome == SMP_OK ? &data : NULL);
}

/* An SMP that is being repeated with other M_Keys. */
typedef struct {
    Sm *sm;
    KeyRing untried;
} Fallback;

static void on_fallback_done(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer);

static bool try_next_key(Fallback *fallback, const SmpRequest *request)
{
    SmpRequest again = *request;

    if (!key_ring_take(&fallback->untried, &again.smp.route.m_key))
        return false;
    again.done = on_fallback_done;
    again.owner = g_memdup2(fallback, sizeof *fallback);
    vl15_request(fallback->sm->vl15, &again);
    return true;
}

static void take_outcome(Sm *sm, Fallback *fallback, const SmpRequest *request, SmpOutcome outcome,
                         const SmpData *answer)
{
    if (outcome == SMP_CANCELLED)
        return;
    sm->completions++;
    if (m_key_may_be_wrong(request->subject, &request->smp, outcome, answer)) {
        Fallback first = {.sm = sm};

        if (!fallback)
            first.untried = m_keys_besides(sm, request->subject, &request->smp);
        if (try_next_key(fallback ? fallback : &first, request))
            return;
    } else if (outcome == SMP_OK) {
        m_keys_learn(sm, request->subject, &request->smp, answer, fallback != NULL);
    }
    conclude(sm, request, outcome, answer);
}

static void on_fallback_done(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    g_autofree Fallback *fallback = request->owner;

    take_outcome(fallback->sm, fallback, request, outcome, answer);
}

static void on_done(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    take_outcome(request->owner, NULL, request, outcome, answer);
}

/* The survey and the knock are there to test directed routes. A takeover comes before any survey, so what fails by LID
 * must not go on to a directed route, which may lead to another port by now. Resets are ordered for directed routes,
 * and one that cuts its own way may get no answer though it has worked. */
static void choose_way(Sm *sm, SmpRequest *request)
{
    const Step *step = *sm->step;

    if (step == &step_repoint) {
        request->smp.route.lid = road_to(sm, request->subject);
        request->is_hasty = true;
    } else if (step == &step_reset_trunks || step == &step_reset_ends) {
        request->is_hasty = reset_cuts_own_way(sm, request->subject);
    } else if (step != &step_survey && step != &step_knock && sm->duty != SM_OBSERVE) {
        request->shortcut = road_to(sm, request->subject);
    }
}

/* The node whose firmware answers. One that is not known yet is named after the port that leads to it. */
static uint64_t answerer_of(const Sm *sm, const Port *port, const Smp *smp)
{
    if (!port)
        return sm->self ? sm->self->node->info.guid : sm->port_guid;
    if (smp->attribute != UMAD_SM_ATTR_NODE_INFO)
        return port->node->info.guid;
    return port->peer ? port->peer->node->info.guid : port->node->info.guid ^ (uint64_t)port->number << 56;
}

static bool is_often_slow(const Port *port, const Smp *smp)
{
    return is_about_port0(port, smp) ||
           (smp->attribute == UMAD_SM_ATTR_SLVL_TABLE && sl2vl_modifier_has_all_inputs(smp->modifier));
}

static void request_smp(Sm *sm, Port *port, const Smp *smp)
{
    Port *attachment = port ? port_attachment(port) : NULL;
    SmpRequest request = {
        .smp = *smp,
        .target = attachment ? attachment->node->info.guid : 0,
        .fence_token = smp->method == UMAD_METHOD_SET ? sm->fence_token : MAD_UNFENCED,
        .done = on_done,
        .owner = sm,
        .subject = port,
        .agent = answerer_of(sm, port, smp),
        .is_often_slow = is_often_slow(port, smp),
    };

    request.smp.route.m_key = m_key_for_smp(sm, port, smp);
    if (port) {
        node_notes(port->node)->in_flight++;
        choose_way(sm, &request);
    }
    vl15_request(sm->vl15, &request);
}

void step_get(Sm *sm, Port *port, uint16_t attribute, uint32_t modifier)
{
    request_smp(sm, port, &(Smp){path_to(sm, port), UMAD_METHOD_GET, attribute, modifier, {{0}}});
}

void step_set(Sm *sm, Port *port, uint16_t attribute, uint32_t modifier, const SmpData *data)
{
    g_assert(sm->duty != SM_OBSERVE);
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
    roads_review(sm);
    if (!*sm->step)
        sm->step = NULL;
    else if ((*sm->step)->begin)
        (*sm->step)->begin(sm);
}

void job_start(Sm *sm, const Step *const *steps)
{
    sm->job = sm->step = steps;
    vl15_reopen_shortcuts(sm->vl15);
    sm->has_failures = sm->has_slept = sm->needs_active_roads = false;
    sm->sets = sm->silences = 0;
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
        if (sm->is_cut_short)
            g_queue_clear(&sm->queue);
        while (sm->queue.length && vl15_outstanding(sm->vl15) < sm->window && !vl15_is_fed(sm->vl15))
            visit_next(sm);
        if (is_waiting(sm))
            return;
        if (sm->is_cut_short) {
            sm->is_cut_short = false;
            job_skip_to(sm, &step_finish);
            continue;
        }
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

/* Each limit doubles with each sweep that is cut short, so that one gets to its end. */
static int64_t patience_ms(const Sm *sm, int64_t at_first_ms)
{
    return at_first_ms << MIN(sm->cuts_short, MAX_DOUBLINGS);
}

void job_note_time(Sm *sm, int64_t now_ms)
{
    if (sm->step && now_ms - sm->now_ms >= patience_ms(sm, SLEEP_MS))
        sm->has_slept = sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
    sm->now_ms = now_ms;
}

bool sweep_is_outdated(const Sm *sm)
{
    return sm->has_slept || (sm->has_urgent_news && (sm->is_up || sm->duty == SM_CARRY_ON) &&
                             sm->now_ms - sm->started_ms >= patience_ms(sm, SLICE_MS));
}

void job_cut_short(Sm *sm)
{
    sm->is_cut_short = sm->wants_plan = true;
}

void job_abandon(Sm *sm)
{
    sm->is_cut_short = false;
    vl15_cancel_all(sm->vl15);
    g_queue_clear(&sm->queue);
    FOR_EACH_NODE (node, sm->fabric) {
        node_notes(node)->in_flight = 0;
        node_notes(node)->is_parked = false;
        node_notes(node)->refused_mft_top = 0;
        g_clear_pointer(&node_notes(node)->refused_blocks, g_array_unref);
    }
    sm->job = sm->step = NULL;
}
