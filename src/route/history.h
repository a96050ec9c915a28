/* route/history.h: sets a graph against what is remembered of earlier ones. Private to route/. */
#pragma once
#include "route/engine.h"

typedef struct {
    RouteRecord **records; /* By switch. */
    GArray *ends;          /* To be routed: the graph's, and the remembered ones of its switches. */
    bool *is_new;          /* By base LID. */
    GArray *void_ends;     /* New ones and forgotten ones: whatever their LIDs' entries hold means nothing. */
    uint32_t new_hosts, new_links;
    bool has_other_ends; /* Than the last graph had, new ends aside. */
} RouteNews;

void route_history_clear_record(void *record);

/* Enters the graph's switches, cables and ends into the history. */
RouteNews route_history_learn(RouteHistory *history, const RouteGraph *graph, uint32_t lid_count);
void route_news_clear(RouteNews *news);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RouteNews, route_news_clear)

/* The home order if it holds, or else the present one, or else a new present one. Free the result with g_free(). */
RoutePlace *route_history_order(RouteHistory *history, const RouteGraph *graph, RouteRecord *const *records);
