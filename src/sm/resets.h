/* sm/resets.h: a new MTU or number of VLs may take effect only when the link trains, so the Set that changes either
 * also sets the port Down. Since one Set does both, a master that dies leaves nothing half done. No Active link is
 * reset. */
#pragma once
#include "sm/sweep.h"

/* The recent resets. They outlast a duty, since the reset of this member's own link ends that. */
typedef struct Resets Resets;

Resets *resets_new(void);
void resets_free(Resets *resets);

bool reset_is_due(const Sm *sm, Port *port);
bool reset_cuts_own_way(Sm *sm, Port *port); /* The SMP comes in by this port. */

/* At the end of a survey. While a link trains, it sets TIMER_TRAINING, since no trap may get through. */
void resets_review(Sm *sm);
void resets_poll(Sm *sm); /* Asks for a survey that reads the switches of those links. */
/* Links are training, and all that the survey found carries no traffic. A plan would be for a part of the fabric. */
bool resets_hold_survey(Sm *sm);
bool resets_hold_bring_up(const Sm *sm); /* The subnet is not up until the links that it reset are back. */
