/* sm/silence.h: what becomes of nodes that do not answer. */
#pragma once
#include "sm/sweep.h"

void fall_silent(Sm *sm, Port *port);
void silence_pardon_suspects(Sm *sm); /* Before a survey, so that it asks them again. */

/* After a survey. */
bool silence_leaves_way_out(Sm *sm); /* This member's port and its neighbour have answered. */
void silence_keep_what_is_hidden(Sm *sm);
void silence_retry_own_link(Port *self);
