/* kernel/adapter.h: joins one host's port in the model to one virtual adapter of the running kernel. The kernel has the
 * adapter whenever the model says that its host does. The model's thread owns it. */
#pragma once
#include "fabric/fabric.h"

typedef struct Adapter Adapter;

/* The adapter has the host's name. `on_plug` is a program that is run with that name each time the adapter appears. */
Adapter *adapter_new(Fab *fab, const char *host, const char *on_plug, GError **error);
void adapter_free(Adapter *adapter);
int adapter_descriptor(const Adapter *adapter);
void adapter_serve(Adapter *adapter);  /* When the descriptor can be read. */
void adapter_follow(Adapter *adapter); /* After anything that may have changed the model. */
void adapter_show(const Adapter *adapter, GString *output);
