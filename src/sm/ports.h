/* sm/ports.h: PortInfo Sets: addresses and link parameters, and the steps to Active. */
#pragma once
#include "sm/sweep.h"

bool port_is_managed(Port *port); /* It answers, and has a LID or a link. */

/* For steps. The second sends a Set unless the port has what is wanted, and the answer is for port_take_answer(). */
void port_set(Sm *sm, Port *port, const PortSettings *wanted, PortState state);
void port_write_settings(Sm *sm, Port *port);
void port_take_answer(Sm *sm, Port *port, const Smp *request, const SmpData *answer);
bool port_is_settled(Sm *sm, Port *port); /* No step has anything left to do for it. */
