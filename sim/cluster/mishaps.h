/* cluster/mishaps.h: the events that random stories are made of, each drawn by lot. */
#pragma once
#include "cluster/sim.h"

typedef struct Mishaps Mishaps;

Mishaps *mishaps_new(Sim *sim, const SimSetup *setup);
void mishaps_free(Mishaps *mishaps);

void mishaps_strike(Mishaps *mishaps);        /* A fault, a cure, or something that users do. */
void mishaps_strike_rarely(Mishaps *mishaps); /* A restart in place, a split, a foreign manager or a corrupt replica. */
void mishaps_change_members(Mishaps *mishaps);
void mishaps_calm_down(Mishaps *mishaps); /* Cures everything, and settles. */
