#include "route/history.h"

#include <string.h>

#include "route/hops.h"
#include "route/order.h"

RouteRecord *route_history_add(RouteHistory *history, uint64_t guid)
{
    RouteRecord record = {.guid = guid,
                          .home.rank = ROUTE_UNPLACED,
                          .present.rank = ROUTE_UNPLACED,
                          .ends = g_array_new(FALSE, FALSE, sizeof(RouteEnd)),
                          .cables = g_array_new(FALSE, TRUE, sizeof(uint32_t))};

    g_array_append_val(history->records, record);
    return &g_array_index(history->records, RouteRecord, history->records->len - 1);
}

void route_history_clear_record(void *record)
{
    g_array_unref(((RouteRecord *)record)->ends);
    g_array_unref(((RouteRecord *)record)->cables);
}

static int by_guid(const void *first, const void *second)
{
    const RouteRecord *a = first, *b = second;

    return (a->guid > b->guid) - (a->guid < b->guid);
}

static void learn_switches(RouteHistory *history, const RouteGraph *graph, RouteNews *news)
{
    GArray *records = history->records;
    uint32_t known = records->len;

    for (uint32_t at = 0, i = 0; at < graph->switch_count; at++) {
        while (i < known && g_array_index(records, RouteRecord, i).guid < graph->switches[at].guid)
            i++;
        if (i == known || g_array_index(records, RouteRecord, i).guid != graph->switches[at].guid)
            route_history_add(history, graph->switches[at].guid)->is_absent = true;
    }
    if (records->len > known)
        g_array_sort(records, by_guid);
    for (uint32_t i = 0, at = 0; i < records->len; i++) {
        RouteRecord *record = &g_array_index(records, RouteRecord, i);
        bool is_absent = at == graph->switch_count || graph->switches[at].guid != record->guid;

        record->is_absent = is_absent;
        if (!is_absent)
            news->records[at++] = record;
    }
}

static uint32_t fingerprint(const RouteGraph *graph, const RouteLink *link)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash =
        graph->switches[link->peer].guid * golden_ratio + ((uint64_t)link->rate_mbps << 8 | link->peer_port);

    return (uint32_t)(hash * golden_ratio >> 32) | 1;
}

static void learn_cables(const RouteGraph *graph, uint32_t at, RouteNews *news)
{
    const RouteSwitch *node = &graph->switches[at];
    RouteRecord *record = news->records[at];

    if (record->cables->len <= node->port_count)
        g_array_set_size(record->cables, node->port_count + 1U);
    for (unsigned port = 1; port <= node->port_count; port++) {
        uint32_t *known = &g_array_index(record->cables, uint32_t, port);

        if (route_neighbour(graph, at, port) == ROUTE_NO_SWITCH || *known == fingerprint(graph, &node->links[port]))
            continue;
        *known = fingerprint(graph, &node->links[port]);
        record->is_unsaved = true;
        news->new_links++;
    }
}

typedef struct {
    const RouteGraph *graph;
    RouteNews *news;
    const RouteEnd **owners; /* By LID, in the graph. */
    uint32_t lid_count;
} Census;

/* `at` is ROUTE_NO_SWITCH if the switch is away. */
static bool may_stay_absent(const Census *census, uint32_t at, const RouteEnd *end)
{
    for (uint32_t lid = end->lid; lid < end->lid + route_lid_count(end); lid++)
        if (census->owners[lid])
            return false;
    if (at == ROUTE_NO_SWITCH)
        return true;
    const RouteSwitch *node = &census->graph->switches[at];

    return end->port <= node->port_count && (end->port == 0 || node->links[end->port].peer == ROUTE_NO_SWITCH);
}

static void set_is_host(RouteNews *news, RouteRecord *record, RouteEnd *end, bool is_host)
{
    if (end->is_host != is_host)
        record->is_unsaved = news->has_other_ends = true;
    end->is_host = is_host;
}

/* An absent host goes on counting, since it is expected back, until another has its port. */
static void review_ends(const Census *census, RouteRecord *record, uint32_t at, const bool *is_port_taken)
{
    RouteNews *news = census->news;

    for (uint32_t i = record->ends->len; i-- > 0;) {
        RouteEnd *end = &g_array_index(record->ends, RouteEnd, i);
        bool fits = end->lid && end->lid + route_lid_count(end) <= census->lid_count;
        const RouteEnd *owner = fits ? census->owners[end->lid] : NULL;

        if (owner && owner->at == at && owner->port == end->port && owner->lid == end->lid && owner->lmc == end->lmc) {
            news->is_new[end->lid] = false;
            set_is_host(news, record, end, owner->is_host);
        } else if (fits && may_stay_absent(census, at, end)) {
            set_is_host(news, record, end, end->is_host && !is_port_taken[end->port]);
        } else {
            g_array_append_vals(news->void_ends, end, fits);
            g_array_remove_index(record->ends, i);
            record->is_unsaved = news->has_other_ends = true;
        }
    }
}

static void add_end(RouteNews *news, RouteRecord *record, const RouteEnd *end)
{
    uint32_t place = record->ends->len;

    while (place > 0 && g_array_index(record->ends, RouteEnd, place - 1).port > end->port)
        place--;
    g_array_insert_vals(record->ends, place, end, 1);
    g_array_append_vals(news->void_ends, end, 1);
    news->new_hosts += end->is_host;
    record->is_unsaved = true;
}

static void learn_ends(RouteHistory *history, const Census *census)
{
    RouteNews *news = census->news;
    const RouteEnd *end = census->graph->ends, *last = end + census->graph->end_count;

    for (uint32_t i = 0, next = 0; i < history->records->len; i++) {
        RouteRecord *record = &g_array_index(history->records, RouteRecord, i);
        uint32_t at = record->is_absent ? ROUTE_NO_SWITCH : next++;
        const RouteEnd *first = end;
        bool is_port_taken[UINT8_MAX + 1] = {false};

        for (; end != last && end->at == at; end++)
            is_port_taken[end->port] = end->lid != 0;
        review_ends(census, record, at, is_port_taken);
        for (; first != end; first++)
            if (news->is_new[first->lid])
                add_end(news, record, first);
        for (uint32_t j = 0; j < record->ends->len; j++)
            g_array_index(record->ends, RouteEnd, j).at = at;
        if (!record->is_absent)
            g_array_append_vals(news->ends, record->ends->data, record->ends->len);
    }
}

RouteNews route_history_learn(RouteHistory *history, const RouteGraph *graph, uint32_t lid_count)
{
    RouteNews news = {.records = g_new(RouteRecord *, graph->switch_count),
                      .ends = g_array_sized_new(FALSE, FALSE, sizeof(RouteEnd), graph->end_count),
                      .is_new = g_new0(bool, lid_count),
                      .void_ends = g_array_new(FALSE, FALSE, sizeof(RouteEnd))};
    g_autofree const RouteEnd **owners = g_new0(const RouteEnd *, lid_count);

    for (const RouteEnd *end = graph->ends; end != graph->ends + graph->end_count; end++) {
        g_assert(end->lid + route_lid_count(end) <= lid_count);
        news.is_new[end->lid] = end->lid != 0;
        for (uint32_t offset = 0; offset < route_lid_count(end); offset++)
            owners[end->lid + offset] = end;
    }
    learn_switches(history, graph, &news);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        learn_cables(graph, at, &news);
    learn_ends(history, &(Census){graph, &news, owners, lid_count});
    return news;
}

void route_news_clear(RouteNews *news)
{
    g_free(news->records);
    g_free(news->is_new);
    g_array_unref(news->ends);
    g_array_unref(news->void_ends);
}
