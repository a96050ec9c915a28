/* sm/unicast.h: plans LIDs and unicast routes, into sm->batch. */
#pragma once
#include "route/verdict.h"
#include "sm/sweep.h"

/* Brings sm->layout up to date, and repairs the committed routes. */
void unicast_plan(Sm *sm);
void routing_load(Sm *sm);  /* `lft_top` and `mft_blocks`, from the view. */
void routing_store(Sm *sm); /* Those, into the batch. */

typedef struct {
    uint64_t blocks;            /* That would change. */
    RouteVerdict before, after; /* They name switches by their places in sm->layout. */
} ReroutePreview;

/* Both do nothing and return false unless this master has planned. */
bool unicast_request_reroute(Sm *sm); /* Asks for a sweep whose plan is a full computation. */
/* Not during a survey. Each call does a slice, and only the last returns true. A new plan makes it start again. */
bool unicast_preview_reroute(Sm *sm, ReroutePreview *preview);
