/* ha/beacons.h: what members tell each other: beacons over Ethernet, and notes over both networks. */
#pragma once
#include "ha/state.h"

/* This member's SMInfo. With a note, it also shows other members that this is no foreign manager. */
SmpData signed_sm_info(const Role *role, const Note *note);
bool read_note(const Role *role, const SmpData *sm_info, Note *note);
void learn_epoch(Role *role, uint64_t epoch);
void hear_note(Role *role, const Note *note);

/* Asks for grants and sends beacons, as far as they are due. Returns when the next are. */
int64_t beacons_run(Role *role);
void beacons_clear(Role *role);
