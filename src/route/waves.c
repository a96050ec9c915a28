/* The plan for whole tables. Most entries change in the first wave after the clearing, so only the others are kept. */
#include "route/waves.h"

#include <glib.h>
#include <string.h>

#include "route/schedule.h"

struct RouteWaves {
    const uint8_t **wanted;
    uint32_t switch_count, block_count;
    bool clears; /* Wave 0 only clears entries: an illegal turn could close a loop with a new route of any LID. */
    unsigned write_count;
    EntryTiming **timings; /* By block and switch, for each LID. NULL, as is any block, while there is no exception. */
};

/* One block of all switches, by LID and then switch, so that one LID's entries lie together. */
typedef struct {
    Scheduler *scheduler;
    uint8_t *present, *wanted;
    EntryTiming *timings;
} Workspace;

/* Lists the LIDs, by their offsets in the block, whose entries differ at any switch. */
static unsigned list_changed_lids(const RouteWaves *waves, const uint8_t *const *present, uint32_t block,
                                  uint8_t offsets[ROUTE_BLOCK_LIDS])
{
    size_t base = (size_t)block * ROUTE_BLOCK_LIDS;
    uint8_t differences[ROUTE_BLOCK_LIDS] = {0};
    unsigned count = 0;

    for (uint32_t at = 0; at < waves->switch_count; at++)
        if (present[at] != waves->wanted[at])
            for (size_t i = 0; i < ROUTE_BLOCK_LIDS; i++)
                differences[i] |= present[at][base + i] ^ waves->wanted[at][base + i];
    for (unsigned i = 0; i < ROUTE_BLOCK_LIDS; i++)
        if (differences[i])
            offsets[count++] = (uint8_t)i;
    return count;
}

static void gather(const uint8_t *const *tables, size_t switch_count, uint32_t block, const uint8_t *offsets,
                   unsigned count, uint8_t *columns)
{
    for (size_t at = 0; at < switch_count; at++) {
        const uint8_t *ports = &tables[at][(size_t)block * ROUTE_BLOCK_LIDS];

        for (unsigned i = 0; i < count; i++)
            columns[i * switch_count + at] = ports[offsets[i]];
    }
}

static void keep_exceptions(RouteWaves *waves, uint32_t block, uint8_t offset, const EntryTiming *timings)
{
    for (uint32_t at = 0; at < waves->switch_count; at++) {
        if (!timings[at].is_cleared && timings[at].delay == 0)
            continue;
        if (!waves->timings)
            waves->timings = g_new0(EntryTiming *, (size_t)waves->block_count * waves->switch_count);
        EntryTiming **kept = &waves->timings[(size_t)block * waves->switch_count + at];

        if (!*kept)
            *kept = g_new0(EntryTiming, ROUTE_BLOCK_LIDS);
        (*kept)[offset] = timings[at];
        waves->clears |= timings[at].is_cleared;
    }
}

static void plan_block(RouteWaves *waves, const uint8_t *const *present, uint32_t block, const Workspace *work)
{
    uint8_t offsets[ROUTE_BLOCK_LIDS];
    unsigned count = list_changed_lids(waves, present, block, offsets);
    size_t size = waves->switch_count;

    gather(present, size, block, offsets, count, work->present);
    gather(waves->wanted, size, block, offsets, count, work->wanted);
    for (unsigned i = 0; i < count; i++) {
        unsigned needed =
            route_schedule(work->scheduler, &work->present[i * size], &work->wanted[i * size], work->timings);

        waves->write_count = MAX(waves->write_count, needed);
        keep_exceptions(waves, block, offsets[i], work->timings);
    }
}

RouteWaves *route_waves_new(const RouteGraph *graph, const RoutePlace *order, const uint8_t *const *present,
                            const uint8_t *const *wanted, uint32_t lid_count)
{
    RouteWaves *waves = g_new0(RouteWaves, 1);
    size_t size = graph->switch_count;

    if (size == 0 || memcmp(present, wanted, size * sizeof(*wanted)) == 0)
        return waves;
    waves->wanted = g_memdup2(wanted, size * sizeof(*wanted));
    waves->switch_count = graph->switch_count;
    waves->block_count = lid_count / ROUTE_BLOCK_LIDS;

    Workspace work = {.scheduler = route_scheduler_new(graph, order, present, wanted),
                      .present = g_malloc_n(size, ROUTE_BLOCK_LIDS),
                      .wanted = g_malloc_n(size, ROUTE_BLOCK_LIDS),
                      .timings = g_new(EntryTiming, size)};

    for (uint32_t block = 0; block < waves->block_count; block++)
        plan_block(waves, present, block, &work);
    route_scheduler_free(work.scheduler);
    g_free(work.present);
    g_free(work.wanted);
    g_free(work.timings);
    return waves;
}

void route_waves_free(RouteWaves *waves)
{
    if (!waves)
        return;
    for (size_t i = 0; waves->timings && i < (size_t)waves->block_count * waves->switch_count; i++)
        g_free(waves->timings[i]);
    g_free(waves->timings);
    g_free(waves->wanted);
    g_free(waves);
}

unsigned route_waves_count(const RouteWaves *waves)
{
    return waves->clears + waves->write_count;
}

bool route_waves_advance(const RouteWaves *waves, unsigned wave, uint32_t at, uint32_t block,
                         uint8_t ports[ROUTE_BLOCK_LIDS])
{
    static const EntryTiming usual[ROUTE_BLOCK_LIDS];

    if (wave >= route_waves_count(waves))
        return false;

    const uint8_t *wanted = &waves->wanted[at][(size_t)block * ROUTE_BLOCK_LIDS];
    const EntryTiming *timings = waves->timings ? waves->timings[(size_t)block * waves->switch_count + at] : NULL;
    bool is_clearing = waves->clears && wave == 0;
    uint8_t next[ROUTE_BLOCK_LIDS];

    if (!timings && (is_clearing || memcmp(ports, wanted, ROUTE_BLOCK_LIDS) == 0))
        return false;
    timings = timings ? timings : usual;
    for (unsigned i = 0; i < ROUTE_BLOCK_LIDS; i++) {
        if (is_clearing)
            next[i] = timings[i].is_cleared ? ROUTE_NO_PORT : ports[i];
        else
            next[i] = timings[i].delay <= wave - waves->clears ? wanted[i] : ports[i];
    }
    if (memcmp(ports, next, ROUTE_BLOCK_LIDS) == 0)
        return false;
    memcpy(ports, next, ROUTE_BLOCK_LIDS);
    return true;
}
