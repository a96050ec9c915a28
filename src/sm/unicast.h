/* sm/unicast.h: plans LIDs and unicast routes, into sm->batch. */
#pragma once
#include "sm/sweep.h"

/* Replaces sm->layout. Routes are computed only if the committed ones no longer serve. */
void unicast_plan(Sm *sm);
void routing_load(Sm *sm);  /* `lft_top` and `mft_blocks`, from the view. */
void routing_store(Sm *sm); /* Those and the order, into the batch. */
