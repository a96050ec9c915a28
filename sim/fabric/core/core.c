#include "fabric/core/core.h"

struct Fab {
    int64_t now_us;
    GTree *timers;
    uint64_t timers_started, changes;
    GRand *random;
    FabSettings settings;
    FabObserver observer;
    FabCounters counters;
    struct {
        void *state;
        GDestroyNotify clear;
    } parts[FAB_PARTS];
};

static int compare_timers(const void *left, const void *right)
{
    const FabTimer *a = left, *b = right;

    if (a->at_us != b->at_us)
        return a->at_us < b->at_us ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void fab_timer_stop(Fab *fab, FabTimer *timer)
{
    if (timer->order)
        g_tree_remove(fab->timers, timer);
    timer->order = 0;
}

void fab_timer_start(Fab *fab, FabTimer *timer, int64_t delay_us, void (*fire)(FabTimer *timer))
{
    fab_timer_stop(fab, timer);
    if (delay_us >= FAB_NEVER - fab->now_us)
        return;
    timer->at_us = fab->now_us + delay_us;
    timer->order = ++fab->timers_started;
    timer->fire = fire;
    g_tree_insert(fab->timers, timer, timer);
}

static FabTimer *first_timer(const Fab *fab)
{
    GTreeNode *first = g_tree_node_first(fab->timers);

    return first ? g_tree_node_key(first) : NULL;
}

int64_t fab_now(const Fab *fab)
{
    return fab->now_us;
}

int64_t fab_next_event(const Fab *fab)
{
    const FabTimer *timer = first_timer(fab);

    return timer ? timer->at_us : FAB_NEVER;
}

void fab_advance(Fab *fab, int64_t until_us)
{
    for (FabTimer *timer = first_timer(fab); timer && timer->at_us <= until_us; timer = first_timer(fab)) {
        fab->now_us = timer->at_us;
        fab_timer_stop(fab, timer);
        timer->fire(timer);
    }
    fab->now_us = MAX(fab->now_us, until_us);
}

Fab *fab_new_empty(uint32_t seed)
{
    Fab *fab = g_new(Fab, 1);

    *fab = (Fab){.timers = g_tree_new(compare_timers), .random = g_rand_new_with_seed(seed), .settings.hop_us = 1};
    return fab;
}

void *fab_part(const Fab *fab, FabPart part, size_t size, GDestroyNotify clear)
{
    if (!fab->parts[part].state) {
        ((Fab *)fab)->parts[part].state = g_malloc0(size);
        ((Fab *)fab)->parts[part].clear = clear;
    }
    return fab->parts[part].state;
}

/* No part is freed while one of its timers runs. */
void fab_free(Fab *fab)
{
    for (FabPart part = 0; part < FAB_PARTS; part++) {
        for (FabTimer *timer = first_timer(fab); timer; timer = first_timer(fab)) {
            fab_timer_stop(fab, timer);
            if (timer->is_packet)
                g_free(timer);
        }
        if (fab->parts[part].clear)
            fab->parts[part].clear(fab->parts[part].state);
        g_free(fab->parts[part].state);
    }
    g_tree_unref(fab->timers);
    g_rand_free(fab->random);
    g_free(fab);
}

FabSettings *fab_settings(Fab *fab)
{
    return &fab->settings;
}

GRand *fab_random(const Fab *fab)
{
    return fab->random;
}

FabCounters *fab_tally(Fab *fab)
{
    return &fab->counters;
}

FabCounters fab_counters(const Fab *fab)
{
    return fab->counters;
}

void fab_note_change(Fab *fab)
{
    fab->changes++;
}

uint64_t fab_change_count(const Fab *fab)
{
    return fab->changes;
}

void fab_observe(Fab *fab, const FabObserver *observer)
{
    fab->observer = *observer;
}

const FabObserver *fab_observer(const Fab *fab)
{
    return &fab->observer;
}
