/* sm/switches.h: SwitchInfo Sets, which put the forwarding tables into effect. For steps. */
#pragma once
#include "sm/sweep.h"

void switch_write_settings(Sm *sm, Node *node, const SwitchSettings *settings);
void switch_take_answer(Sm *sm, Node *node, const Smp *request, const SmpData *answer);
