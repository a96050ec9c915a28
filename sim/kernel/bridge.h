/* kernel/bridge.h: runs the model on the guest's clock, between the adapters of the real hosts.
 * Its console takes one line on each connection to a port of the loopback address, which bash can open by itself. */
#pragma once
#include "fabric/fabric.h"

typedef struct Bridge Bridge;

/* Takes the model, also if it fails. adapter.h describes `on_plug`. */
Bridge *bridge_new(Fab *fab, char **hosts, const char *on_plug, uint16_t console_port, GError **error);
void bridge_run(Bridge *bridge); /* Until the console says Quit. */
void bridge_free(Bridge *bridge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bridge, bridge_free)
