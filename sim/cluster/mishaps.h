/* cluster/mishaps.h: the events that random stories are made of, each drawn by lot. */
#pragma once
#include "cluster/sim.h"

typedef struct Mishaps Mishaps;

Mishaps *mishaps_new(Sim *sim, const SimSetup *setup);
void mishaps_free(Mishaps *mishaps);

void mishaps_strike(Mishaps *mishaps);        /* A fault, a cure, or something that users do. */
void mishaps_strike_rarely(Mishaps *mishaps); /* A restart in place, a split, a stranger or a corrupt replica. */
void mishaps_change_members(Mishaps *mishaps);
void mishaps_start_stranger(Mishaps *mishaps);
void mishaps_let_host_be_greedy(Mishaps *mishaps); /* It needs the tables of greed_shrink_tables(). */
/* Cures everything, and settles. A stranger stays if the cluster must overcome it. */
void mishaps_calm_down(Mishaps *mishaps);
