/* cluster/greed.h: a host that takes all that the SA will give it, and the check that others still get their reserve.
 */
#pragma once
#include "cluster/sim.h"

/* It always takes groups. The rest cost a story much more. */
typedef struct {
    unsigned host, victim;                  /* Neither is a member's. */
    unsigned partition;                     /* Where it makes its groups. */
    bool takes_memberships, takes_services; /* For its aliases and as the victim's proxy too. */
} Greed;

void greed_shrink_tables(Sim *sim); /* Before any member starts. A host can then fill them in a moment. */
Greed greed_draw(Sim *sim);
bool greed_seat_hosts(Sim *sim, const Greed *greed); /* In a tenant together, and the victim in another. */

/* It stops after so many thousandths of its requests, without waiting for the last answers. */
void greed_begin_taking(Sim *sim, const Greed *greed, unsigned thousandths);
unsigned greed_take(Sim *sim, const Greed *greed); /* Returns how many requests were refused. */
/* On a settled cluster: the host has no more than a port may, and the victim gets all that it is sure of. */
void greed_check(Sim *sim, const Greed *greed);
void greed_end(Sim *sim, const Greed *greed); /* Both hosts reboot, and the SA must let go of what they had. */
