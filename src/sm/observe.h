/* sm/observe.h: takes what devices answer into the Fabric. */
#pragma once
#include "sm/sweep.h"

void ask_port_info(Sm *sm, Port *port);
/* The answer to a Get. If someone else has changed the settings, what was last written no longer counts. */
void observe_port(Sm *sm, Port *port, const SmpData *answer);
void observe_switch(Sm *sm, Node *node, const SmpData *answer);
void observe_description(Sm *sm, Node *node, const SmpData *answer);

/* Its P_Key, QoS and forwarding tables are read before they are next relied on. */
void distrust_tables(Sm *sm, Node *node);
void distrust_pkeys(Sm *sm, Port *port); /* And its QoS tables. */
