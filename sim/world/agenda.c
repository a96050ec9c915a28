#include "world/agenda.h"

typedef struct {
    int64_t at_us;
    uint64_t order;
    Event event;
} Entry;

struct Agenda {
    GSequence *entries;
    GRand *random;
    int64_t now_us;
    uint64_t last_order;
};

static void entry_free(void *data)
{
    Entry *entry = data;

    if (entry->event.free_data)
        entry->event.free_data(entry->event.data);
    g_free(entry);
}

static void free_each(void *entry, void *user G_GNUC_UNUSED)
{
    entry_free(entry);
}

static int by_time(const void *a, const void *b, void *user G_GNUC_UNUSED)
{
    const Entry *first = a, *second = b;

    if (first->at_us != second->at_us)
        return first->at_us < second->at_us ? -1 : 1;
    return first->order < second->order ? -1 : 1;
}

Agenda *agenda_new(uint32_t seed)
{
    Agenda *agenda = g_new0(Agenda, 1);

    agenda->entries = g_sequence_new(NULL);
    agenda->random = g_rand_new_with_seed(seed);
    return agenda;
}

void agenda_free(Agenda *agenda)
{
    g_sequence_foreach(agenda->entries, free_each, NULL);
    g_sequence_free(agenda->entries);
    g_rand_free(agenda->random);
    g_free(agenda);
}

int64_t agenda_now(const Agenda *agenda)
{
    return agenda->now_us;
}

int64_t agenda_next(const Agenda *agenda)
{
    GSequenceIter *first = g_sequence_get_begin_iter(agenda->entries);

    return g_sequence_iter_is_end(first) ? INT64_MAX : ((const Entry *)g_sequence_get(first))->at_us;
}

static void insert(Agenda *agenda, int64_t at_us, Entry *entry)
{
    entry->at_us = MAX(at_us, agenda->now_us);
    entry->order = ++agenda->last_order;
    g_sequence_insert_sorted(agenda->entries, entry, by_time, NULL);
}

void agenda_plan(Agenda *agenda, int64_t at_us, Event event)
{
    Entry *entry = g_new(Entry, 1);

    entry->event = event;
    insert(agenda, at_us, entry);
}

void agenda_set_clock(Agenda *agenda, int64_t now_us)
{
    agenda->now_us = MAX(agenda->now_us, now_us);
}

void agenda_run_next(Agenda *agenda)
{
    GSequenceIter *first = g_sequence_get_begin_iter(agenda->entries);
    Entry *entry = g_sequence_get(first);
    Actor *actor = entry->event.actor;

    g_sequence_remove(first);
    agenda->now_us = entry->at_us;
    if (actor && actor->is_stopped) {
        g_queue_push_tail(&actor->waiting, entry);
        return;
    }
    entry->event.run(entry->event.target, entry->event.data);
    entry_free(entry);
}

/* What waited keeps its order, and comes before anything else that is planned for now. */
void agenda_resume(Agenda *agenda, Actor *actor)
{
    actor->is_stopped = false;
    for (Entry *entry; (entry = g_queue_pop_head(&actor->waiting));) {
        entry->at_us = agenda->now_us;
        g_sequence_insert_sorted(agenda->entries, entry, by_time, NULL);
    }
}

void agenda_forget(Agenda *agenda, Actor *actor)
{
    g_queue_clear_full(&actor->waiting, entry_free);
    for (GSequenceIter *at = g_sequence_get_begin_iter(agenda->entries), *next; !g_sequence_iter_is_end(at);
         at = next) {
        Entry *entry = g_sequence_get(at);

        next = g_sequence_iter_next(at);
        if (entry->event.actor == actor) {
            g_sequence_remove(at);
            entry_free(entry);
        }
    }
}

int agenda_random(Agenda *agenda, int least, int most)
{
    return g_rand_int_range(agenda->random, least, most + 1);
}
