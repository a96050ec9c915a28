/* sm/reregister.h: tells a host that the SA no longer has what the host believes, by ClientReregister. A port is marked
 * in its record, so the debt outlasts this master, and it is paid after the routes are written. */
#pragma once
#include "sm/sweep.h"

/* For an Active port whose host may hold what the SA does not. */
void reregister_later(Sm *sm, Port *port);
void reregister_meet(Sm *sm, Port *port); /* For an end port that has given its first answer. */
void reregister_plan(Sm *sm);             /* After the LIDs are planned. */
/* Takes up what an earlier master left unpaid. */
void reregister_load(Sm *sm);
/* Notes the ports for which the SA has stamped a lapse. */
void reregister_follow(Sm *sm, const DbView *before, const DbView *after);
