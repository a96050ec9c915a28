/* sm/appraisal.h: a verdict on unicast tables, in an operator's terms. For the Fabric's owner. */
#pragma once
#include "route/verdict.h"
#include "sm/port_names.h"

typedef struct {
    unsigned switches, hosts, links; /* Links between two different switches. */
    RouteVerdict verdict;
    PortName busiest, first_lost_at, loop;
    /* What the busiest link would carry if all links shared the same routes in proportion to their rates.
     * 0 if it was not worked out. */
    double mean_routes;
} Appraisal;

/* `switches` are the graph's. */
Appraisal appraisal_of_verdict(const RouteGraph *graph, Node *const *switches, RouteVerdict verdict);
Appraisal appraisal_of_tables(const RouteGraph *graph, Node *const *switches, const RouteTables *tables);
bool appraisal_is_sound(const Appraisal *appraisal); /* Every route exists, with no credit loop. */
