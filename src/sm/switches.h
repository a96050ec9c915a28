/* sm/switches.h: SwitchInfo Sets, which put the forwarding tables into effect. For steps. */
#pragma once
#include "sm/sweep.h"

void switch_write_settings(Sm *sm, Node *node, const SwitchSettings *settings);
void switch_take_answer(Sm *sm, Node *node, const Smp *request, const SmpData *answer);
/* A block of a table has failed. If it lies above the top, which may be why, the top is raised and the SMP is sent
 * again. The step must then hand what comes back for SwitchInfo to switch_take_answer(). */
bool switch_defers_block(Sm *sm, Node *node, const Smp *request);
