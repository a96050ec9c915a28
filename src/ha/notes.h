/* ha/notes.h: requests for grants and their answers, whichever network carries them. */
#pragma once
#include "ha/state.h"

void learn_ballot(Role *role, uint64_t ballot);
/* Returns the round that the answer should name: that of an ask that is granted, or 0. */
uint32_t hear_note(Role *role, const LeaseMessage *note);
LeaseMessage own_answer(const Role *role, uint32_t round);
LeaseMessage own_ask(const Role *role); /* For the round in hand. */

/* This member's SMInfo. With a note, it also shows other members that this is no foreign manager. */
SmpData signed_sm_info(const Role *role, const LeaseMessage *note, uint64_t sm_key);
/* For one who lacks the cluster key. Its note tells how this member ranks, and proves that to those of its ancestry. */
SmpData sm_info_for_stranger(const Role *role, uint64_t sm_key);
bool read_members_note(const Role *role, const SmpData *sm_info,
                       LeaseMessage *note); /* As sm_info_read_lease_message(). */
bool read_kins_note(const Role *role, const SmpData *sm_info, LeaseMessage *note); /* Also with the ancestry's key. */
/* False if it is a foreign manager's, and then `answer` may stay as it is. That is NULL if this is itself an answer. */
bool hear_sm_info(Role *role, const SmpData *sm_info, LeaseMessage *answer);
void ask_over_fabric(Role *role, unsigned member);
