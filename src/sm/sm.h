/* sm/sm.h: the subnet manager proper: discovery, plans, and the Sets that carry them out. A core with one owner.
 * On a standby it only follows the published views, so that it can carry on from them. */
#pragma once
#include "db/view.h"
#include "model/report.h"
#include "model/route_hints.h"
#include "transport/vl15.h"

typedef struct Sm Sm;

typedef struct {
    /* Takes the batch. Exactly one sm_committed() follows, and no other commit is made before that. */
    void (*commit)(void *user, uint64_t fence_token, DbBatch *batch);
    void (*report)(void *user, FabricReport *report);                       /* Borrows the report. */
    void (*notice)(void *user, const SmpData *notice, uint16_t source_lid); /* Of a trap, for subscribers. */
    void *user;
} SmHooks;

Sm *sm_new(Vl15 *vl15, const SmHooks *hooks);
void sm_free(Sm *sm);

void sm_set_port(Sm *sm, uint64_t port_guid);
void sm_set_hints(Sm *sm, const RouteHints *hints); /* For the next full computation of routes. */
void sm_follow(Sm *sm, DbView *view);               /* Borrows the view. */
/* Sets are fenced by `fence_token`, which the last view has reached. Giving SM_SCOUT or SM_ADOPT again starts afresh.
 * An observer needs a view with a policy, and plans on top of it; give it that view again before each new look. */
void sm_assign(Sm *sm, SmDuty duty, uint64_t fence_token);
/* If it is committed, the last view includes it. If not, the tenure has ended. */
void sm_committed(Sm *sm, bool is_committed);
void sm_receive_trap(Sm *sm, int64_t now_ms, MadBuffer *trap); /* Takes the buffer. */
void sm_request_sweep(Sm *sm);
void sm_request_audit(Sm *sm);       /* Reads every device back soon, and not at the usual slow pace. */
bool sm_is_previewing(const Sm *sm); /* An inquiry has done a slice of its work, and should be repeated at once. */

/* Call after any of the above, and after the Vl15 has had answers. It runs the Vl15 too.
 * Returns when to call it next, at the latest. */
int64_t sm_run(Sm *sm, int64_t now_ms);
