/* config/topology.h: a fabric's wiring, from what ibnetdiscover prints or ibsim reads. Any thread. */
#pragma once
#include "model/fabric.h"

enum { TOPOLOGY_MAX_BYTES = 64 << 20, TOPOLOGY_MAX_SWITCHES = 8192, TOPOLOGY_MAX_PORTS = 1 << 20 };

/* Nodes, descriptions, GUIDs, links and their rates. An end port has the LID that the text shows, unless that is
 * impossible or taken. `name` is for errors. The nodes' notes are freed with g_free(). */
Fabric *topology_parse(const char *name, GBytes *text, GError **error);
