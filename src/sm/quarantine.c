#include "sm/quarantine.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "proto/quarantine.pb-c.h"

enum {
    FLAPS = 5, /* Rebooting the switches at both ends, twice, stays below this. */
    QUIET_MS = 60000,
    MAX_DOUBLINGS = 6,
    FORGIVEN_MS = 24 * 3600 * 1000,
};

typedef struct {
    uint64_t guid;
    uint8_t number;
    bool is_isolated, is_quarantined;
    unsigned strikes, downs;
    uint64_t counted_survey;
    int64_t moved_ms;
} Case;

static int by_place(const void *a, const void *b, void *user G_GNUC_UNUSED)
{
    const Case *first = a, *second = b;

    return first->guid != second->guid ? (first->guid < second->guid ? -1 : 1) : first->number - second->number;
}

static Case *find(const Sm *sm, const Port *port)
{
    return port && sm->quarantines
               ? g_tree_lookup(sm->quarantines, &(Case){.guid = port->node->info.guid, .number = port->number})
               : NULL;
}

static Case *add(Sm *sm, uint64_t guid, uint8_t number)
{
    Case *entry = g_new(Case, 1);

    *entry = (Case){.guid = guid, .number = number, .moved_ms = sm->now_ms};
    g_tree_insert(sm->quarantines, entry, entry);
    return entry;
}

static Case *find_at_either_end(const Sm *sm, const Port *port)
{
    return find(sm, port) ? find(sm, port) : find(sm, port->peer);
}

static Case *find_or_add(Sm *sm, const Port *port)
{
    Case *entry = find_at_either_end(sm, port);

    return entry ? entry : add(sm, port->node->info.guid, port->number);
}

static void load_case(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *sm)
{
    scoped_message Pb__Quarantine *record = message_unpack(&pb__quarantine__descriptor, value);

    if (!record)
        return;
    Case *entry = add(sm, key->id[0], (uint8_t)key->id[1]);

    entry->is_isolated = record->is_isolated;
    entry->is_quarantined = record->is_quarantined;
    entry->strikes = record->strikes;
}

void quarantine_load(Sm *sm)
{
    quarantine_clear(sm);
    sm->quarantines = g_tree_new_full(by_place, NULL, g_free, NULL);
    db_scan(sm->view, DB_KEY(DB_QUARANTINE, 0), 0, load_case, sm);
}

void quarantine_clear(Sm *sm)
{
    g_clear_pointer(&sm->quarantines, g_tree_unref);
}

static int64_t quiet_ms(const Case *entry)
{
    return QUIET_MS << MIN(MAX(entry->strikes, 1) - 1, MAX_DOUBLINGS);
}

void quarantine_note_down(Sm *sm, Port *port)
{
    Case *entry = find_or_add(sm, port);

    if (entry->counted_survey == sm->survey) /* Both ends tell of it. */
        return;
    entry->counted_survey = sm->survey;
    entry->downs = sm->now_ms - entry->moved_ms < QUIET_MS ? entry->downs + 1 : 1;
    entry->moved_ms = sm->now_ms;
    if (entry->downs < FLAPS || entry->is_quarantined)
        return;
    entry->is_quarantined = true;
    entry->strikes++;
    g_warning("link quarantined switch=0x%016" PRIx64 " port=%u quiet_s=%" PRId64 " reason=\"it keeps going down\"",
              entry->guid, entry->number, quiet_ms(entry) / 1000);
}

void quarantine_note_up(Sm *sm, Port *port)
{
    Case *entry = find_at_either_end(sm, port);

    if (entry && entry->is_quarantined)
        entry->moved_ms = sm->now_ms;
}

void quarantine_isolate(Sm *sm, Port *port)
{
    find_or_add(sm, port)->is_isolated = true;
    sm->wants_survey = sm->wants_plan = true;
}

static bool release(Case *entry)
{
    bool was_shunned = entry && (entry->is_isolated || entry->is_quarantined);

    if (entry)
        *entry = (Case){.guid = entry->guid, .number = entry->number};
    return was_shunned;
}

bool quarantine_release_absent(Sm *sm, uint64_t guid, uint8_t number)
{
    bool was_shunned = false;

    for (unsigned at = number; at <= (number ? number : UINT8_MAX); at++)
        was_shunned |= release(g_tree_lookup(sm->quarantines, &(Case){.guid = guid, .number = (uint8_t)at}));
    if (was_shunned)
        sm->wants_survey = sm->wants_plan = true;
    return was_shunned;
}

bool quarantine_release(Sm *sm, Port *port)
{
    Port *last = port->number == 0 ? &port->node->ports[port->node->info.port_count] : port;
    bool was_shunned = false;

    for (; port <= last; port++) {
        was_shunned |= release(find(sm, port));
        was_shunned |= release(find(sm, port->peer));
    }
    sm->wants_survey = sm->wants_plan = true;
    return was_shunned;
}

/* False if there is nothing left to remember. */
static bool plan_case(Sm *sm, Case *entry)
{
    const DbKey *key = DB_KEY(DB_QUARANTINE, entry->guid, entry->number);
    Node *node = fabric_node(sm->fabric, entry->guid);
    Pb__Quarantine record = PB__QUARANTINE__INIT;
    int64_t still_ms = sm->now_ms - entry->moved_ms;

    if (entry->is_quarantined && still_ms >= quiet_ms(entry)) {
        entry->is_quarantined = false;
        g_message("link released switch=0x%016" PRIx64 " port=%u reason=\"it has stayed up\"", entry->guid,
                  entry->number);
    }
    if (node && entry->number <= node->info.port_count)
        port_notes(&node->ports[entry->number])->is_shunned = entry->is_isolated || entry->is_quarantined;
    record.is_isolated = entry->is_isolated;
    record.is_quarantined = entry->is_quarantined;
    record.strikes = still_ms < FORGIVEN_MS ? entry->strikes : 0;
    if (record.is_isolated || record.strikes)
        db_put_message(sm->batch, key, &record.base);
    else
        db_delete(sm->batch, key);
    return record.is_isolated || record.strikes || (entry->downs && still_ms < QUIET_MS);
}

void quarantine_plan(Sm *sm)
{
    g_autoptr(GPtrArray) over = g_ptr_array_new();

    sm->due_ms[TIMER_QUARANTINE] = NEVER;
    for (GTreeNode *at = g_tree_node_first(sm->quarantines); at; at = g_tree_node_next(at)) {
        Case *entry = g_tree_node_key(at);

        if (!plan_case(sm, entry))
            g_ptr_array_add(over, entry);
        if (entry->is_quarantined)
            sm->due_ms[TIMER_QUARANTINE] = MIN(sm->due_ms[TIMER_QUARANTINE], entry->moved_ms + quiet_ms(entry));
    }
    for (unsigned i = 0; i < over->len; i++)
        g_tree_remove(sm->quarantines, over->pdata[i]);
}

bool quarantine_is_isolated(const Sm *sm, const Port *port)
{
    const Case *entry = find(sm, port);

    return entry && entry->is_isolated;
}

bool quarantine_is_flapping(const Sm *sm, const Port *port)
{
    const Case *entry = find(sm, port);

    return entry && entry->is_quarantined;
}
