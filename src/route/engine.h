/* route/engine.h: keeps a fabric's unicast routes right from one change to the next. One thread owns an engine.
 *
 * *Home* is the result of the last full computation, with what has been added since. A repair moves only the entries
 * that must move, and each returns home as soon as it can. The history, the tables and their home are replicated. The
 * rest of an engine only saves time, so a new one that is given those three makes the same tables as the old one. */
#pragma once
#include "route/route.h"

/* What is remembered of a switch since the last full computation, even while it is away. */
typedef struct {
    uint64_t guid;
    RoutePlace home, present; /* Ranks count absent switches too. */
    bool is_absent;
    bool is_unsaved; /* `ends` or `cables` changed. Whoever stores them clears this. */
    GArray *ends;    /* RouteEnd, by port, those of absent hosts included. */
    GArray *cables;  /* By port, a uint32_t that stands for the far end and rate that home knows, or 0. */
} RouteRecord;

typedef struct {
    GArray *records;               /* RouteRecord, by GUID. */
    uint32_t hosts, links;         /* At the last full computation. */
    uint32_t new_hosts, new_links; /* Added to home since. */
    /* The greatest load over the least that is possible, in 256ths: after the last update, and what it would be if
     * additions had not changed it. */
    uint32_t imbalance, fair_imbalance;
} RouteHistory;

typedef enum {
    ROUTE_REPAIRED,
    /* The others are the reasons for a full computation, after which all entries are at home. */
    ROUTE_FIRST,
    ROUTE_ASKED,
    ROUTE_GROWN,
    ROUTE_UNBALANCED,
} RouteOutcome;

typedef struct RouteEngine RouteEngine;

RouteEngine *route_engine_new(void);
void route_engine_free(RouteEngine *engine);

/* To be stored after an update. A successor fills it in before its first. */
RouteHistory *route_engine_history(RouteEngine *engine);
RouteRecord *route_history_add(RouteHistory *history, uint64_t guid); /* Good until the next is added. */

/* Changes `tables` and `home`, which hold what the last update left, to suit `graph`. A switch that was away has its
 * home and any table. After a full computation `home` is void. */
RouteOutcome route_engine_update(RouteEngine *engine, const RouteGraph *graph, RouteTables *tables, RouteTables *home,
                                 bool wants_full);
const RoutePlace *route_engine_order(const RouteEngine *engine); /* Of the last graph, until the next update. */
