/* transport/descriptors.h: all that the kernel holds for an open port, and so all that a restart in place passes on.
 * Private to umad_port.c. */
#pragma once
#include <limits.h>

#include "transport/classes.h"
#include "transport/port_choice.h"

typedef Pb__Restart__Channel Channel;

/* Descriptors and agents are negative while they are not held. */
typedef struct {
    Channel channels[MAD_MAX_CLASSES]; /* In the order of mad_class_at(). */
    unsigned count;
    int issm;
    char issm_path[PATH_MAX];
    /* What a Pb__Restart__Port points to. */
    Channel *listed[MAD_MAX_CLASSES];
    int old_umads[2], old_agents[3];
} Descriptors;

void descriptors_init(Descriptors *held);
/* Registers the agents and sets IsSM; an observer's take no requests, and it leaves IsSM alone. `legacy` may be NULL.
 * If it is of this port, each class takes its descriptor from there, and the rest are closed. On failure nothing is
 * held. */
bool descriptors_acquire(Descriptors *held, const LocalPort *local, bool is_observer, const Pb__Restart__Port *legacy,
                         GError **error);
void descriptors_release(Descriptors *held);
bool descriptors_open_issm(Descriptors *held, const LocalPort *local, GError **error);
void descriptors_close_issm(Descriptors *held);

void descriptors_hand_over(Descriptors *held, const LocalPort *local, Pb__Restart__Port *legacy);
void descriptors_close_legacy(const Pb__Restart__Port *legacy); /* It may be NULL. */

/* By the agent of that class. Returns 0 or an errno. */
int descriptors_send(const Descriptors *held, uint8_t mgmt_class, MadBuffer *buffer, int timeout_ms);
