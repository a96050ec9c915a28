/* route/verdict.h: judges any tables by following them: this engine's, another manager's, or what switches hold. */
#pragma once
#include "route/route.h"

typedef struct {
    /* The link between switches with the most routes between hosts for its rate, by where they enter it. */
    uint64_t busiest_routes;
    uint32_t busiest_at; /* ROUTE_NO_SWITCH if no link has any. */
    uint8_t busiest_port;

    /* Pairs of a switch and a LID in use with no route: all, and those from a switch with hosts to a host. */
    uint64_t lost_routes, lost_host_routes;
    uint32_t first_lost_at; /* An example. */
    uint16_t first_lost_lid;

    /* On one virtual lane, by the entries of any LID in use. A forwarding loop is one too. */
    bool has_credit_loop;
    uint32_t loop_at; /* A link on it. */
    uint8_t loop_port;
} RouteVerdict;

/* The graph need not be connected, and its shunned links forward like any other. */
RouteVerdict route_judge(const RouteGraph *graph, const RouteTables *tables);

/* The same in slices, for a thread that has other work. It borrows the graph and the tables. */
typedef struct RouteJudge RouteJudge;
RouteJudge *route_judge_new(const RouteGraph *graph, const RouteTables *tables);
void route_judge_free(RouteJudge *judge);
/* Follows about so many entries. True, and only then is there a verdict, when that was the last. */
bool route_judge_advance(RouteJudge *judge, uint64_t entries, RouteVerdict *verdict);
