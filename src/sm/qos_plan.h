/* sm/qos_plan.h: the SL-to-VL and VL arbitration tables that the options give each port. */
#pragma once
#include "mad/qos_tables.h"
#include "sm/sweep.h"

/* Brings each port's `qos_plan` and its records up to date. With QoS off there are none, and devices are left alone. */
void qos_plan(Sm *sm);
uint8_t qos_high_limit(const Sm *sm, const Port *port);
unsigned qos_arbitration_entries(const Port *port, unsigned block); /* 0 if it has no such block. */

/* These read the committed plan. False if the port has no such table. */
bool qos_planned_sl2vl(const Sm *sm, const Port *port, uint8_t input, SmpData *table);
bool qos_planned_arbitration(const Sm *sm, const Port *port, unsigned block, SmpData *table);
