/* sm/strangers.h: what a report says about other subnet managers, and about how the fabric is guarded against them. */
#pragma once
#include "sm/sweep.h"

void strangers_describe(const Sm *sm, FabricReport *report); /* What the role needs to face them. */
void strangers_report(const Sm *sm, FabricReport *report);   /* The faults. The report has its managers by then. */
