/* sm/roads.h: when an SMP may go by LID, which switches forward in hardware, and not by directed route, which their
 * firmware may have to relay. A road is the way there and back, by entries that the switches are known to hold and that
 * the plan does not change. */
#pragma once
#include "sm/sweep.h"

uint16_t road_to(Sm *sm, Port *port); /* The LID that answers for the port, or 0 if there is no road. */
void roads_review(Sm *sm);            /* Before each step. */

/* The port at which a packet for `lid` next arrives, by the plan, from the switch `node`. NULL if nowhere. */
Port *planned_hop(Node *node, uint16_t lid);
