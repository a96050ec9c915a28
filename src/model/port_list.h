/* model/port_list.h: the ports that share one fault. It counts all, and names those with the lowest GUIDs, so that
 * every master names the same ones. It borrows the ports. */
#pragma once
#include "model/fabric.h"

enum { PORT_LIST_NAMED = 3 };

typedef struct {
    const Port *named[PORT_LIST_NAMED];
    unsigned count;
} PortList;

void port_list_add(PortList *list, const Port *port);
/* As `0x0002c90300a1b200 "h1" port 1, ... and 7 more`. The caller frees it. */
char *port_list_text(const PortList *list);
