#include "sm/resets.h"

#include "base/clock.h"
#include "sm/links.h"
#include "sm/paths.h"
#include "sm/ports.h"
#include "sm/settings.h"
#include "sm/steps.h"

enum {
    /* A device may lose the values each time that it trains. After so many Sets, it gets them with no reset. */
    MAX_ANSWERED = 2,
    MAX_SENT = 6,
    MAX_RESTARTS = 10,   /* For a device that loses even its LID when it trains. */
    TRAINING_MS = 15000, /* A link that takes longer is treated like any that is down. */
    FIRST_POLL_MS = 20,
    FORGOTTEN_MS = 600000,
};

/* The resets of one port since it was last Active. */
typedef struct {
    uint64_t guid;     /* Of its node, which is not in the Fabric while its only link trains. */
    uint64_t far_guid; /* Of the node at the far end. */
    uint8_t number;
    unsigned sent, answered; /* Since the node last restarted. */
    unsigned restarts;
    int64_t sent_ms;
    bool is_training;
} History;

struct Resets {
    GHashTable *histories;
    bool is_training; /* Some link is. */

    /* The step in hand. */
    unsigned round;
    uint64_t sets_before;
    bool ends_job;
};

static unsigned history_hash(const void *key)
{
    const History *history = key;

    return g_int64_hash(&history->guid) * 257 + history->number;
}

static gboolean is_same_port(const void *a, const void *b)
{
    const History *first = a, *second = b;

    return first->guid == second->guid && first->number == second->number;
}

Resets *resets_new(void)
{
    Resets *resets = g_new0(Resets, 1);

    resets->histories = g_hash_table_new_full(history_hash, is_same_port, g_free, NULL);
    return resets;
}

void resets_free(Resets *resets)
{
    g_hash_table_unref(resets->histories);
    g_free(resets);
}

static History *history_of(const Sm *sm, const Port *port)
{
    return g_hash_table_lookup(sm->resets->histories,
                               &(History){.guid = port->node->info.guid, .number = port->number});
}

bool reset_is_due(const Sm *sm, Port *port)
{
    if (!port->peer || port->info.state != PORT_INIT || port->peer->info.state == PORT_ACTIVE || !sm->self->lid ||
        !port_is_managed(port) ||
        (port->mtu == port->info.settings.mtu && agreed_vls(sm, port) == port->info.settings.vls))
        return false;
    PortSettings wanted = port_settings_wanted(sm, port);
    const History *history = history_of(sm, port);

    return !port_has_settings(port, &wanted) &&
           (!history || (history->answered < MAX_ANSWERED && history->sent < MAX_SENT));
}

bool reset_cuts_own_way(Sm *sm, Port *port)
{
    if (!port->node->sw)
        return port != sm->self;
    SmpRoute way = path_to(sm, port), through_peer = port->peer ? path_to(sm, port->peer) : way;

    return port->peer && (port->peer->node->sw || port->peer == sm->self) && way.hops == through_peer.hops + 1 &&
           way.path[way.hops] == port->peer->number && memcmp(way.path, through_peer.path, way.hops) == 0;
}

/* The rounds count down. The farthest nodes come first, and at each the port that leads back comes last, so that no
 * SMP needs a link that is training. */
static unsigned round_of(Sm *sm, Port *port)
{
    return 2U * path_to(sm, port).hops + !reset_cuts_own_way(sm, port);
}

static bool visit(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (!port || !reset_is_due(sm, port) || round_of(sm, port) != sm->resets->round)
        return port != NULL;
    PortSettings wanted = port_settings_wanted(sm, port);
    History *history = history_of(sm, port);

    if (!history) {
        history = g_new(History, 1);
        *history = (History){.guid = node->info.guid, .number = port->number};
        g_hash_table_add(sm->resets->histories, history);
    }
    history->far_guid = port->peer->node->info.guid;
    history->sent++;
    history->sent_ms = sm->now_ms;
    history->is_training = sm->resets->is_training = true;
    port_notes(agent_of(port))->must_read = port_notes(agent_of(port->peer))->must_read = true;
    touch(sm, node);
    wanted.enabled = port->info.settings.enabled; /* A forced rate waits until both ends have it, as under OpenSM. */
    port_set(sm, port, &wanted, PORT_DOWN);
    return true;
}

/* After a failure the port is not asked again, since its link may be down. The next survey reads it. */
static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    history_of(sm, port)->answered += answer || !is_mute(port);
    if (answer)
        port_take_answer(sm, port, request, answer);
}

/* Queues the highest round below the last that has a port to reset. */
static bool queue_round(Sm *sm)
{
    unsigned last = sm->resets->round;

    FOR_EACH_IN (node, sm->unsettled) {
        FOR_EACH_PORT (port, node) {
            unsigned round = reset_is_due(sm, port) ? round_of(sm, port) : last;

            if (round >= last || (sm->queue.length && round < sm->resets->round))
                continue;
            if (round != sm->resets->round)
                g_queue_clear(&sm->queue);
            sm->resets->round = round;
            if (g_queue_peek_tail(&sm->queue) != node)
                step_queue(sm, node);
        }
    }
    return sm->queue.length;
}

static void begin_rounds(Sm *sm, bool is_wanted)
{
    sm->resets->round = is_wanted && !sweep_is_outdated(sm) ? UINT_MAX : 0;
    sm->resets->sets_before = sm->sets;
}

/* Routes must not move onto a link that is about to go down, and little works without this member's own. */
static bool is_vital_reset_due(Sm *sm)
{
    FOR_EACH_IN (node, sm->unsettled)
        FOR_EACH_PORT (port, node)
            if (reset_is_due(sm, port) &&
                ((node->sw && port->peer->node->sw) || port == sm->self || port->peer == sm->self))
                return true;
    return false;
}

static void begin_trunks(Sm *sm)
{
    sm->resets->ends_job = is_vital_reset_due(sm);
    begin_rounds(sm, sm->resets->ends_job);
}

/* Hosts' links wait for the end of the sweep, so that hosts that boot one after another hold up no repair. */
static void begin_ends(Sm *sm)
{
    sm->resets->ends_job = false;
    begin_rounds(sm, true);
}

static void drained(Sm *sm)
{
    if (sm->resets->round && queue_round(sm))
        return;
    if (sm->resets->ends_job || sm->sets > sm->resets->sets_before)
        sm->wants_survey = true;
    if (sm->resets->ends_job) {
        sm->wants_plan = true;
        job_skip_to(sm, &step_finish);
    }
}

const Step step_reset_trunks = {begin_trunks, visit, answered, drained};
const Step step_reset_ends = {begin_ends, visit, answered, drained};

/* True if there is nothing left to remember. */
static gboolean review_history(void *key, void *value G_GNUC_UNUSED, void *user)
{
    Sm *sm = user;
    History *history = key;
    Node *node = fabric_node(sm->fabric, history->guid);
    Port *port = node && history->number <= node->info.port_count ? &node->ports[history->number] : NULL;
    bool is_back = port && link_is_confirmed(sm, port);
    int64_t waited_ms = sm->now_ms - history->sent_ms;

    /* It took a LID with the reset. If that is gone too, it has restarted, which says nothing against the reset. */
    if (is_back && port->guid && !port->info.settings.lid && history->answered && history->restarts < MAX_RESTARTS) {
        history->restarts++;
        history->sent = history->answered = 0;
    }
    history->is_training &= !is_back && waited_ms < TRAINING_MS;
    if (history->is_training) {
        sm->resets->is_training = true;
        sm->due_ms[TIMER_TRAINING] = MIN(sm->due_ms[TIMER_TRAINING], sm->now_ms + MAX(waited_ms / 2, FIRST_POLL_MS));
    }
    return (is_back && port->info.state == PORT_ACTIVE) || waited_ms >= FORGOTTEN_MS;
}

void resets_review(Sm *sm)
{
    sm->resets->is_training = false;
    sm->due_ms[TIMER_TRAINING] = NEVER;
    g_hash_table_foreach_remove(sm->resets->histories, review_history, sm);
}

static void read_if_switch(Sm *sm, uint64_t guid)
{
    Node *node = fabric_node(sm->fabric, guid);

    if (node && node->sw)
        port_notes(node->ports)->must_read = true;
}

void resets_poll(Sm *sm)
{
    GHashTableIter histories;

    g_hash_table_iter_init(&histories, sm->resets->histories);
    for (void *key; g_hash_table_iter_next(&histories, &key, NULL);) {
        const History *history = key;

        if (history->is_training) {
            read_if_switch(sm, history->guid);
            read_if_switch(sm, history->far_guid);
        }
    }
    sm->wants_survey = true;
}

bool resets_hold_survey(Sm *sm)
{
    if (!sm->resets->is_training)
        return false;
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->info.state == PORT_ACTIVE && link_is_confirmed(sm, port))
                return false;
    return true;
}

bool resets_hold_bring_up(const Sm *sm)
{
    return sm->resets->is_training && !sm->is_up && sm->duty == SM_ADOPT;
}
