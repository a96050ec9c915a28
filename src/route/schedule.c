#include "route/schedule.h"

#include "route/mesh.h"

#define UNKNOWN UINT32_MAX

/* What a port does with a packet. One that stops it delivers it or drops it. */
typedef enum { STEP_STOPS, STEP_DOWN, STEP_UP, STEP_UP_TO_PIVOT, STEP_END_TO_PIVOT, STEP_SELF_LOOP } StepKind;

typedef struct {
    uint32_t next : 29; /* The switch itself if it stops the packet. */
    uint32_t kind : 3;
} Step;

typedef enum { HEALTH_UNKNOWN, HEALTH_WORKS, HEALTH_BROKEN } Health;

typedef struct {
    Step before, after;
    uint32_t first_blocker, next_blocker; /* The lists of rule 2. */
    uint32_t written;                     /* After how many waves the entry is the wanted one. */
    uint32_t mended;                      /* The same for the whole of a broken route. */
    uint8_t health;
    bool is_cleared;
} Entry;

typedef struct {
    uint32_t first_step;
    uint8_t port_count;
    bool is_frozen; /* The caller says that it has nothing to change. */
} Switch;

struct Scheduler {
    uint32_t switch_count;
    Switch *switches;
    Step *steps; /* By switch and port. */
    Entry *entries;
    const uint8_t *present, *wanted; /* Of the LID in hand. */
};

static Step step_to(uint32_t next, StepKind kind)
{
    return (Step){.next = next & 0x1fffffff, .kind = kind & 7};
}

static Step describe_port(const RouteGraph *graph, const RouteMesh *mesh, uint32_t at, uint8_t port)
{
    uint32_t index = route_mesh_link(mesh, at, port);

    if (index == MESH_NO_LINK)
        return step_to(at, port > 0 && graph->switches[at].links[port].peer == at ? STEP_SELF_LOOP : STEP_STOPS);

    const MeshLink *link = &mesh->links[index];

    if (link->is_up)
        return step_to(link->peer, link->binds ? STEP_UP_TO_PIVOT : STEP_UP);
    return step_to(link->peer, link->is_end ? STEP_END_TO_PIVOT : STEP_DOWN);
}

Scheduler *route_scheduler_new(const RouteGraph *graph, const RoutePlace *order, const uint8_t *const *present,
                               const uint8_t *const *wanted)
{
    g_autoptr(RouteMesh) mesh = route_mesh_new(graph, order);
    Scheduler *scheduler = g_new0(Scheduler, 1);
    uint32_t step_count = 0;

    scheduler->switch_count = graph->switch_count;
    scheduler->switches = g_new(Switch, graph->switch_count);
    scheduler->entries = g_new(Entry, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        scheduler->switches[at] = (Switch){step_count, graph->switches[at].port_count, present[at] == wanted[at]};
        step_count += graph->switches[at].port_count + 1U;
    }
    scheduler->steps = g_new(Step, step_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (unsigned port = 0; port <= graph->switches[at].port_count; port++)
            scheduler->steps[scheduler->switches[at].first_step + port] = describe_port(graph, mesh, at, (uint8_t)port);
    return scheduler;
}

void route_scheduler_free(Scheduler *scheduler)
{
    g_free(scheduler->switches);
    g_free(scheduler->steps);
    g_free(scheduler->entries);
    g_free(scheduler);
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

static Step step_of(const Scheduler *scheduler, uint32_t at, uint8_t port)
{
    const Switch *ports = &scheduler->switches[at];

    return scheduler->steps[ports->first_step + (port <= ports->port_count ? port : 0)];
}

static void clear(Scheduler *scheduler, uint32_t at)
{
    scheduler->entries[at].is_cleared = true;
    scheduler->entries[at].before = step_to(at, STEP_STOPS);
}

static void clear_illegal_turns(Scheduler *scheduler)
{
    const Entry *entries = scheduler->entries;

    for (uint32_t at = 0; at < scheduler->switch_count; at++) {
        Step step = entries[at].before;

        if (is_illegal_turn(step, entries[step.next].before))
            clear(scheduler, scheduler->switches[at].is_frozen ? step.next : at);
        else if (step.kind == STEP_END_TO_PIVOT && entries[step.next].after.kind != STEP_STOPS)
            clear(scheduler, at); /* The LID is no longer on the pivot. */
    }
}

static uint8_t port_after_clearing(const Scheduler *scheduler, uint32_t at)
{
    return scheduler->entries[at].is_cleared ? ROUTE_NO_PORT : scheduler->present[at];
}

/* Whether the present entries, once cleared, deliver the LID from `at`. */
static bool works(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = &scheduler->entries[at];

    if (entry->health == HEALTH_UNKNOWN) {
        uint8_t port = port_after_clearing(scheduler, at);
        bool delivers = entry->before.kind == STEP_STOPS ? port == scheduler->wanted[at] && port != ROUTE_NO_PORT
                                                         : works(scheduler, entry->before.next);

        entry->health = delivers ? HEALTH_WORKS : HEALTH_BROKEN;
    }
    return entry->health == HEALTH_WORKS;
}

static uint32_t written(Scheduler *scheduler, uint32_t at);

static uint32_t mended(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = &scheduler->entries[at];

    if (entry->mended == UNKNOWN) {
        entry->mended = 0;
        if (!works(scheduler, at)) {
            uint32_t own = written(scheduler, at), onward = mended(scheduler, entry->after.next);

            entry->mended = MAX(own, onward);
        }
    }
    return entry->mended;
}

static uint32_t delay_of(Scheduler *scheduler, uint32_t at)
{
    const Entry *entries = scheduler->entries, *entry = &entries[at];
    uint32_t next = entry->after.next;
    uint32_t delay = is_illegal_turn(entry->after, entries[next].before) ? written(scheduler, next) : 0;

    for (uint32_t other = entry->first_blocker; other != ROUTE_NO_SWITCH; other = entries[other].next_blocker) {
        uint32_t waves = written(scheduler, other);

        delay = MAX(delay, waves);
    }
    uint32_t waves = works(scheduler, at) ? mended(scheduler, next) : 0;

    return MAX(delay, waves);
}

static uint32_t written(Scheduler *scheduler, uint32_t at)
{
    Entry *entry = &scheduler->entries[at];

    if (entry->written == UNKNOWN) {
        entry->written = 0;
        if (port_after_clearing(scheduler, at) != scheduler->wanted[at])
            entry->written = delay_of(scheduler, at) + 1;
    }
    return entry->written;
}

static void list_blockers(Scheduler *scheduler)
{
    for (uint32_t at = 0; at < scheduler->switch_count; at++) {
        Entry *entry = &scheduler->entries[at], *next = &scheduler->entries[entry->before.next];

        if (is_illegal_turn(entry->before, next->after)) {
            entry->next_blocker = next->first_blocker;
            next->first_blocker = at;
        }
    }
}

unsigned route_schedule(Scheduler *scheduler, const uint8_t *present, const uint8_t *wanted, EntryTiming *timings)
{
    uint32_t count = 0;

    scheduler->present = present;
    scheduler->wanted = wanted;
    for (uint32_t at = 0; at < scheduler->switch_count; at++)
        scheduler->entries[at] = (Entry){.before = step_of(scheduler, at, present[at]),
                                         .after = step_of(scheduler, at, wanted[at]),
                                         .first_blocker = ROUTE_NO_SWITCH,
                                         .written = UNKNOWN,
                                         .mended = UNKNOWN};
    clear_illegal_turns(scheduler);
    list_blockers(scheduler);
    for (uint32_t at = 0; at < scheduler->switch_count; at++) {
        uint32_t waves = written(scheduler, at);

        g_assert(waves <= INT16_MAX);
        timings[at] = (EntryTiming){scheduler->entries[at].is_cleared, (waves ? waves - 1 : 0) & INT16_MAX};
        count = MAX(count, waves);
    }
    return count;
}
