/* sm/inquiry.h: what operators' commands need of a master. For the Sm's owner, who calls sm_run() after any of these
 * that asks for a sweep. */
#pragma once
#include "sm/appraisal.h"
#include "sm/sm.h"

/* How far the master has come with what it was asked for. */
typedef struct {
    uint64_t duties_ended; /* When it rises, all that was asked for is forgotten. */
    uint64_t sweeps_begun;
    uint64_t last_whole_sweep; /* Counted as `sweeps_begun` is. */
    uint64_t sets;             /* That it sent. */
    unsigned switches_behind;  /* That it could not give their unicast tables. */
    uint32_t dismissal;        /* The id of a vanished switch or link to forget, or 0. */
    struct Verification *verification;
} Errands;

const Errands *inquiry_errands(const Sm *sm);
Fabric *inquiry_fabric(const Sm *sm); /* NULL unless this member is master and the subnet has come up. */

typedef struct {
    uint64_t blocks;
    Appraisal before, after;
} Rebalancing;

/* What a full computation would change. False, with nothing done, until the sweeps in hand have ended. */
bool inquiry_reroute(Sm *sm, bool is_dry_run, Rebalancing *rebalancing);
void inquiry_isolate(Sm *sm, Port *port);
bool inquiry_release(Sm *sm, Port *port); /* By either end of a link. False if it was not out of the routes. */
bool inquiry_release_absent(Sm *sm, uint64_t guid, uint8_t number);
bool inquiry_dismiss(Sm *sm, uint32_t fault_id); /* False if it is no vanished switch or link. */
bool inquiry_is_idle(const Sm *sm);
/* As db_import_lids(), and then commits. Only while it is idle. */
unsigned inquiry_import_lids(Sm *sm, const GArray *lids, bool is_dry_run, GArray *conflicts);
bool inquiry_is_importing(const Sm *sm);
bool inquiry_is_in_holdover(const Sm *sm);

/* For sm/ itself. */
void inquiry_note_whole_sweep(Sm *sm);
void inquiry_forget(Sm *sm);
