/* transport/descriptors.h: all that the kernel holds for an open port, and so all that a restart in place passes on.
 * Private to umad_port.c. */
#pragma once
#include <limits.h>

#include "transport/port_choice.h"

/* A write holds its descriptor's lock while the kernel copies a table, so SMPs do not share one with the SA. */
typedef enum { CHANNEL_SMP, CHANNEL_SA, CHANNELS } Channel;

enum { AGENTS = 3 };

typedef struct {
    int umad[CHANNELS], agent_ids[AGENTS], issm; /* Negative: not held. */
    char issm_path[PATH_MAX];
} Descriptors;

void descriptors_init(Descriptors *held);
/* Registers the agents and sets IsSM; an observer's take no requests, and it leaves IsSM alone. `legacy` may be NULL.
 * Its descriptors are used if they are of this port, and otherwise closed. On failure nothing is held. */
bool descriptors_acquire(Descriptors *held, const LocalPort *local, bool is_observer, const Pb__Restart__Port *legacy,
                         GError **error);
void descriptors_release(Descriptors *held);
bool descriptors_open_issm(Descriptors *held, const LocalPort *local, GError **error);
void descriptors_close_issm(Descriptors *held);

void descriptors_bequeath(Descriptors *held, const LocalPort *local, Pb__Restart__Port *legacy);
void descriptors_close_legacy(const Pb__Restart__Port *legacy); /* It may be NULL. */

/* By the agent of that class. Returns 0 or an errno. */
int descriptors_send(const Descriptors *held, uint8_t mgmt_class, MadBuffer *buffer, int timeout_ms);
