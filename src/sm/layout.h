/* sm/layout.h: the Fabric as a graph for route/. */
#pragma once
#include "sm/sweep.h"

Layout *layout_new(Fabric *fabric); /* With no order yet. It is good until the next survey changes the Fabric. */
void layout_free(Layout *layout);
void layout_take_lids(Layout *layout);
bool is_host(const Port *end_port);
