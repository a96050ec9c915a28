/* sm/absences.h: remembers switches, and links between them, that have vanished. For the sweep's thread. */
#pragma once
#include "sm/sweep.h"

void absences_note(Sm *sm, uint64_t node_guid); /* Into the open batch, before the node's own record changes. */
void absences_report(const Sm *sm, FabricReport *report);

bool absences_has(const Sm *sm, uint32_t fault_id);
void absences_plan(Sm *sm); /* Carries out the errands' dismissal. */
