/* sm/port_names.h: how operators name ports and switches, and how they are named to them. For the Fabric's owner. */
#pragma once
#include "model/fabric.h"

/* `name` is a node GUID, a port GUID, a LID or a node description, and may end in /PORT. Without that, a switch gives
 * its port 0, and another node its only cabled port. `lid`, unless NULL, gets the LID that was named, or else the
 * first that reaches the port. */
Port *port_find(const Fabric *fabric, const char *name, uint16_t *lid, GError **error);
/* For what gives a port rights. Hosts choose their own descriptions, so here a node whose whole description is `name`
 * does not outrank one whose description starts with it. */
Port *port_find_unrivalled(const Fabric *fabric, const char *name, GError **error);
bool port_name_fits(const char *name, const char *description); /* As that would take it for a node so described. */

/* It outlasts the port. A GUID of 0 names nothing. */
typedef struct {
    uint64_t node_guid;
    uint8_t number;
    char description[SMP_DATA_BYTES + 1];
} PortName;

PortName port_name(const Port *port);
char *port_name_text(const PortName *name);             /* Printable. port_find() takes its first word. */
bool port_name_parse(const char *text, PortName *name); /* GUID or GUID/PORT, of a node that need not be there. */
