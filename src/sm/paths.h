/* sm/paths.h: directed routes from this member's port. */
#pragma once
#include "sm/sweep.h"

/* Gives each switch its shortest directed route, around mute switches wherever that is possible, and marks it as
 * reached by a new survey number. */
void paths_compute(Sm *sm);
bool path_exists(Sm *sm, Port *port);
SmpRoute path_to(Sm *sm, Port *port);
