/* sm/layout.h: the Fabric as a graph for route/. */
#pragma once
#include "route/engine.h"
#include "route/verdict.h"
#include "sm/sweep.h"

/* A full computation that is being previewed for an operator. */
typedef struct {
    RouteTables *tables;
    RouteJudge *judge;
    RouteVerdict before;
    bool is_computed;
} Trial;

void trial_clear(Trial *trial);

/* It only saves time, but for the operator's wish. */
typedef struct Unicast {
    RouteEngine *engine; /* NULL until it is loaded. */
    uint64_t end_ports;  /* A hash of their GUIDs when LIDs were last planned. */
    bool wants_reroute;
    Trial trial; /* Until the next plan. */
} Unicast;

/* With no order yet. It is good until the next survey changes the Fabric.
 * It takes over what `last` keeps from plan to plan, and frees the rest. `last` may be NULL. */
Layout *layout_new(Fabric *fabric, Layout *last);
void layout_free(Layout *layout);
void layout_take_lids(Layout *layout);
void layout_take_hints(Layout *layout, const RouteHints *hints);
/* The committed tables, borrowed from the Fabric until its next commit. */
RouteTables *layout_tables(const Layout *layout, uint16_t lft_top);

bool is_host(const Port *end_port);
/* Whether either end of a port's link is marked `is_shunned`, or the port 0 of either switch. Routes and trees avoid
 * such a link from the next plan on, unless it is the only way, or is marked only by the port 0 of a leaf. */
bool link_is_shunned(Port *port);
