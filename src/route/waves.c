/* The plan for whole tables. Most entries change in the first wave after the clearing, so only the others are kept. */
#include "route/waves.h"

#include <string.h>

#include "route/schedule.h"

struct RouteWaves {
    uint32_t switch_count, block_count;
    bool clears; /* Wave 0 only clears entries: an illegal turn could close a loop with a new route of any LID. */
    unsigned write_count;
    EntryTiming ***timings; /* By block, switch and LID. NULL at each level while there is no exception. */
};

/* For one block at a time. */
typedef struct {
    const RouteChange *change;
    Scheduler *scheduler;
    const uint8_t **present; /* By switch. */
    uint32_t *changed;       /* By LID, the switches whose entries change. */
    EntryTiming *timings;
} Workspace;

static void keep_timing(RouteWaves *waves, uint32_t at, uint32_t lid, uint8_t wanted, EntryTiming timing)
{
    waves->clears |= timing.is_cleared;
    if (!timing.is_cleared || wanted != ROUTE_NO_PORT)
        waves->write_count = MAX(waves->write_count, timing.delay + 1U);
    if (!timing.is_cleared && timing.delay == 0)
        return;
    EntryTiming ***by_switch = &waves->timings[lid / ROUTE_BLOCK_LIDS];

    if (!*by_switch)
        *by_switch = g_new0(EntryTiming *, waves->switch_count);
    if (!(*by_switch)[at])
        (*by_switch)[at] = g_new0(EntryTiming, ROUTE_BLOCK_LIDS);
    (*by_switch)[at][lid % ROUTE_BLOCK_LIDS] = timing;
}

/* `blocks` have the same number. */
static void plan_block(RouteWaves *waves, const Workspace *work, const RouteBlock *blocks, uint32_t count)
{
    const RouteTables *tables = work->change->wanted;
    uint32_t base = blocks->block * ROUTE_BLOCK_LIDS, counts[ROUTE_BLOCK_LIDS] = {0};
    size_t size = waves->switch_count;

    for (const RouteBlock *block = blocks; block < blocks + count; block++) {
        const uint8_t *wanted = route_entries(tables, block->at, base);

        work->present[block->at] = block->ports;
        for (unsigned i = 0; i < ROUTE_BLOCK_LIDS; i++)
            if (block->ports[i] != wanted[i])
                work->changed[i * size + counts[i]++] = block->at;
    }
    for (unsigned i = 0; i < ROUTE_BLOCK_LIDS; i++) {
        const uint32_t *changed = &work->changed[i * size];

        route_schedule(work->scheduler, base + i, changed, counts[i], work->timings);
        for (uint32_t j = 0; j < counts[i]; j++)
            keep_timing(waves, changed[j], base + i, route_entry(tables, changed[j], base + i), work->timings[j]);
    }
    for (const RouteBlock *block = blocks; block < blocks + count; block++)
        work->present[block->at] = NULL;
}

static int by_block(const void *first, const void *second, G_GNUC_UNUSED void *data)
{
    return (int)((const RouteBlock *)first)->block - (int)((const RouteBlock *)second)->block;
}

RouteWaves *route_waves_new(const RouteChange *change)
{
    RouteWaves *waves = g_new0(RouteWaves, 1);
    uint32_t size = change->graph->switch_count, count = change->present_count;

    if (count == 0)
        return waves;
    waves->switch_count = size;
    waves->block_count = change->wanted->page_count * (ROUTE_PAGE_LIDS / ROUTE_BLOCK_LIDS);
    waves->timings = g_new0(EntryTiming **, waves->block_count);

    g_autofree RouteBlock *blocks = g_memdup2(change->present, count * sizeof(*blocks));
    Workspace work = {.change = change,
                      .present = g_new0(const uint8_t *, size),
                      .changed = g_new(uint32_t, (size_t)size * ROUTE_BLOCK_LIDS),
                      .timings = g_new(EntryTiming, size)};

    work.scheduler = route_scheduler_new(change, work.present);
    g_qsort_with_data(blocks, (int)count, sizeof(*blocks), by_block, NULL);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && blocks[end].block == blocks[first].block)
            end++;
        plan_block(waves, &work, &blocks[first], end - first);
    }
    route_scheduler_free(work.scheduler);
    g_free(work.present);
    g_free(work.changed);
    g_free(work.timings);
    return waves;
}

void route_waves_free(RouteWaves *waves)
{
    if (!waves)
        return;
    for (uint32_t block = 0; block < waves->block_count; block++) {
        for (uint32_t at = 0; waves->timings[block] && at < waves->switch_count; at++)
            g_free(waves->timings[block][at]);
        g_free(waves->timings[block]);
    }
    g_free(waves->timings);
    g_free(waves);
}

unsigned route_waves_count(const RouteWaves *waves)
{
    return waves->clears + waves->write_count;
}

bool route_waves_advance(const RouteWaves *waves, unsigned wave, uint32_t at, uint32_t block,
                         const uint8_t wanted[ROUTE_BLOCK_LIDS], uint8_t ports[ROUTE_BLOCK_LIDS])
{
    static const EntryTiming usual[ROUTE_BLOCK_LIDS];

    if (wave >= route_waves_count(waves))
        return false;

    const EntryTiming *timings = waves->timings[block] ? waves->timings[block][at] : NULL;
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
