/* cluster/stranger.h: a subnet manager that allowed_sm_guids does not list, always on the last host but one. As master
 * it opens every host's P_Key table and points the hosts at itself, where their M_Keys let it. */
#pragma once
#include "cluster/sim.h"
#include "fabric/foreign.h"

typedef struct {
    uint8_t priority;
    bool has_other_sm_key; /* So it ignores the cluster, and goes on writing. */
    bool forges_note;      /* It claims to be a cluster with a quorum, and newly restored. */
} Stranger;

Stranger stranger_draw(Sim *sim);
FabPort *stranger_port(const Sim *sim);
void stranger_start(Sim *sim, const Stranger *stranger);
void stranger_stop(Sim *sim);                   /* If it runs. */
FabSmState stranger_state(const Sim *sim);      /* FAB_SM_NOT_ACTIVE if it does not. */
void stranger_ask_sa_for_keys(Sim *sim);        /* With the well-known SA key. */
bool stranger_must_be_overcome(const Sim *sim); /* The cluster promises a working fabric even while it runs. */
