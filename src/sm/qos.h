/* sm/qos.h: reads the devices' QoS tables, and writes those that differ from the plan. */
#pragma once
#include "sm/sweep.h"

/* Asks for a port's arbitration tables and one of its SL-to-VL tables. */
void ask_qos_sample(Sm *sm, Port *port);
bool qos_table_is_as_planned(const Sm *sm, const Port *port, const Smp *request, const SmpData *answer);
