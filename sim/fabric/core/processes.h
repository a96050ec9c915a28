/* fabric/core/processes.h: who answers for the rules that are broken. */
#pragma once
#include "fabric/breach.h"

FabProcess *fab_model_process(Fab *fab, const char *name); /* Part of the model, so never in breach. */
bool fab_process_is_model(const FabProcess *process);
Fab *fab_process_fabric(const FabProcess *process);

/* A NULL process is nobody's fault. */
void fab_blame(FabProcess *process, FabRule rule, const char *format, ...) G_GNUC_PRINTF(3, 4);
