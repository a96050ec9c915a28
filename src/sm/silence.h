/* sm/silence.h: what becomes of nodes that do not answer. */
#pragma once
#include "sm/sweep.h"

void fall_silent(Sm *sm, Port *port);
void silence_pardon_suspects(Sm *sm); /* Before a survey, so that it asks them again. */

/* After a survey. */
/* Silence on a way that has turned out to be broken says nothing of a switch. True if one can now be asked. */
bool silence_pardon_cut_off(Sm *sm);
bool silence_leaves_way_out(Sm *sm); /* This member's port and its neighbour have answered. */
void silence_keep_what_is_hidden(Sm *sm);
void silence_retry_own_link(Port *self);
