#include "route/schedule.h"

#include "route/mesh.h"

#define UNKNOWN UINT32_MAX

/* What a port does with a packet. One that stops it delivers it or drops it. */
typedef enum { STEP_STOPS, STEP_DOWN, STEP_UP, STEP_UP_TO_PIVOT, STEP_END_TO_PIVOT, STEP_SELF_LOOP } StepKind;

typedef struct {
    uint32_t next; /* The switch itself if it stops the packet. */
    uint8_t kind, port;
} Step;

typedef enum { HEALTH_UNKNOWN, HEALTH_WORKS, HEALTH_BROKEN } Health;

typedef struct {
    uint32_t round; /* The rest is of the LID in hand only if this is the Scheduler's. */
    Step before, after;
    uint32_t first_blocker, next_blocker; /* The lists of rule 2. */
    uint32_t written;                     /* After how many waves the entry is the wanted one. */
    uint32_t mended;                      /* The same for its new path, as far as others wait for that. */
    uint8_t health;
    bool changes, is_cleared;
} Entry;

struct Scheduler {
    const RouteChange *change;
    const uint8_t *const *present;
    Entry *entries;
    uint32_t lid, round;
    bool keeps_illegal_turns;
};

Scheduler *route_scheduler_new(const RouteChange *change, const uint8_t *const *present)
{
    Scheduler *scheduler = g_new0(Scheduler, 1);

    scheduler->change = change;
    scheduler->present = present;
    scheduler->entries = g_new0(Entry, change->graph->switch_count);
    return scheduler;
}

void route_scheduler_free(Scheduler *scheduler)
{
    g_free(scheduler->entries);
    g_free(scheduler);
}

/* A shunned link counts too: it forwards for as long as an entry names it. */
static Step step_of(const Scheduler *scheduler, uint32_t at, uint8_t port)
{
    const RouteSwitch *node = &scheduler->change->graph->switches[at];
    uint32_t peer = port > 0 && port <= node->port_count ? node->links[port].peer : ROUTE_NO_SWITCH;

    if (peer == ROUTE_NO_SWITCH || peer == at)
        return (Step){at, peer == at ? STEP_SELF_LOOP : STEP_STOPS, port};

    MeshLink link = route_mesh_direct(scheduler->change->order, at, peer);

    if (link.is_up)
        return (Step){peer, link.binds ? STEP_UP_TO_PIVOT : STEP_UP, port};
    return (Step){peer, link.is_end ? STEP_END_TO_PIVOT : STEP_DOWN, port};
}

static Entry *entry_of(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = &scheduler->entries[at];

    if (entry->round != scheduler->round) {
        Step after = step_of(scheduler, at, route_entry(scheduler->change->wanted, at, scheduler->lid));
        uint8_t port = scheduler->present[at] ? scheduler->present[at][scheduler->lid % ROUTE_BLOCK_LIDS] : after.port;

        *entry = (Entry){.round = scheduler->round,
                         .before = port == after.port ? after : step_of(scheduler, at, port),
                         .after = after,
                         .first_blocker = ROUTE_NO_SWITCH,
                         .written = UNKNOWN,
                         .mended = UNKNOWN,
                         .changes = port != after.port};
    }
    return entry;
}

static bool is_illegal_turn(Step in, Step out)
{
    enum { GOES_UP = 1 << STEP_UP | 1 << STEP_UP_TO_PIVOT, GOES_ON = GOES_UP | 1 << STEP_DOWN };
    static const uint8_t barred_after[STEP_SELF_LOOP + 1] = {[STEP_DOWN] = GOES_UP,
                                                             [STEP_UP_TO_PIVOT] = GOES_UP,
                                                             [STEP_END_TO_PIVOT] = GOES_ON,
                                                             [STEP_SELF_LOOP] = UINT8_MAX};

    return barred_after[in.kind] >> out.kind & 1;
}

static bool goes_up(Step step)
{
    return step.kind == STEP_UP || step.kind == STEP_UP_TO_PIVOT;
}

static bool is_pivot(const Scheduler *scheduler, uint32_t at)
{
    return scheduler->change->order[at].rank == 0;
}

/* Whether the present entry may not follow one that stays as it is. The wanted entry may follow all those. */
static bool follows_illegally(Scheduler *scheduler, uint32_t at)
{
    const RouteSwitch *node = &scheduler->change->graph->switches[at];
    const Entry *entry = entry_of(scheduler, at);

    if (goes_up(entry->after) || !(goes_up(entry->before) || is_pivot(scheduler, at)))
        return false;
    for (unsigned port = 1; port <= node->port_count; port++) {
        const Entry *other =
            node->links[port].peer == ROUTE_NO_SWITCH ? NULL : entry_of(scheduler, node->links[port].peer);

        if (other && !other->changes && other->before.next == at && is_illegal_turn(other->before, entry->before))
            return true;
    }
    return false;
}

static bool is_in_illegal_turn(Scheduler *scheduler, uint32_t at)
{
    Step step = entry_of(scheduler, at)->before;
    const Entry *next = entry_of(scheduler, step.next);
    bool has_left_pivot = step.kind == STEP_END_TO_PIVOT && next->after.kind != STEP_STOPS;

    return is_illegal_turn(step, next->before) || has_left_pivot || follows_illegally(scheduler, at);
}

/* Whether the present entries, once cleared, deliver the LID from `at`. */
static bool works(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = entry_of(scheduler, at);

    if (entry->health == HEALTH_UNKNOWN) {
        uint8_t port = entry->before.port;
        bool delivers = entry->before.kind == STEP_STOPS ? port == entry->after.port && port != ROUTE_NO_PORT
                                                         : works(scheduler, entry->before.next);

        entry->health = delivers ? HEALTH_WORKS : HEALTH_BROKEN;
    }
    return entry->health == HEALTH_WORKS;
}

static uint32_t written(Scheduler *scheduler, uint32_t at);

static uint32_t mended(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = entry_of(scheduler, at);

    if (entry->mended == UNKNOWN) {
        entry->mended = 0;
        if (scheduler->keeps_illegal_turns || !works(scheduler, at)) {
            uint32_t own = written(scheduler, at), onward = mended(scheduler, entry->after.next);

            entry->mended = MAX(own, onward);
        }
    }
    return entry->mended;
}

static uint32_t delay_of(Scheduler *scheduler, uint32_t at)
{
    const Entry *entry = entry_of(scheduler, at);
    uint32_t next = entry->after.next;
    uint32_t delay = is_illegal_turn(entry->after, entry_of(scheduler, next)->before) ? written(scheduler, next) : 0;

    for (uint32_t other = entry->first_blocker; other != ROUTE_NO_SWITCH;
         other = scheduler->entries[other].next_blocker) {
        uint32_t waves = written(scheduler, other);

        delay = MAX(delay, waves);
    }
    bool needs_path = next != at && (scheduler->keeps_illegal_turns || works(scheduler, at));
    uint32_t waves = needs_path ? mended(scheduler, next) : 0;

    return MAX(delay, waves);
}

static uint32_t written(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = entry_of(scheduler, at);

    if (entry->written == UNKNOWN) {
        entry->written = 0;
        if (entry->before.port != entry->after.port)
            entry->written = delay_of(scheduler, at) + 1;
    }
    return entry->written;
}

static void note_if_blocker(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = entry_of(scheduler, at), *next = entry_of(scheduler, entry->before.next);
    bool may_wait_in_a_circle =
        next == entry || is_pivot(scheduler, entry->before.next) || (is_pivot(scheduler, at) && goes_up(entry->after));

    if (is_illegal_turn(entry->before, next->after) && !(scheduler->keeps_illegal_turns && may_wait_in_a_circle)) {
        entry->next_blocker = next->first_blocker;
        next->first_blocker = at;
    }
}

void route_schedule(Scheduler *scheduler, uint32_t lid, const uint32_t *switches, uint32_t count, EntryTiming *timings)
{
    scheduler->lid = lid;
    scheduler->round++;
    scheduler->keeps_illegal_turns = false;
    for (uint32_t i = 0; i < count && !scheduler->keeps_illegal_turns; i++) {
        Entry *entry = entry_of(scheduler, switches[i]);

        if (!is_in_illegal_turn(scheduler, switches[i]))
            continue;
        scheduler->keeps_illegal_turns = scheduler->change->is_cutover;
        entry->is_cleared = !scheduler->change->is_cutover;
        if (entry->is_cleared)
            entry->before = step_of(scheduler, switches[i], ROUTE_NO_PORT);
    }
    for (uint32_t i = 0; i < count; i++)
        note_if_blocker(scheduler, switches[i]);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t waves = written(scheduler, switches[i]);

        g_assert(waves <= INT16_MAX);
        timings[i] = (EntryTiming){scheduler->entries[switches[i]].is_cleared, (waves ? waves - 1 : 0) & INT16_MAX};
    }
}
