/* ha/precedence.h: who has the better right to the fabric, this member or a manager that is none of its fellows.
 *
 * A host with an old data folder or a wrong key is foreign to the cluster, and the cluster to it. Priorities must not
 * decide between them, so each goes first by which was restored later, and then by what stands behind the other's
 * claim. Both are read from the note in its SMInfo. Anyone can write a note, so one that would take the fabric from an
 * isolating policy must be signed with the key of the cluster or of its ancestry. */
#pragma once
#include "ha/state.h"

/* The answer to a poll of that port, before it is judged. */
void precedence_hear(Role *role, uint64_t port_guid, const SmpData *sm_info);

bool precedence_is_theirs(const Role *role, const SmInfo *other);
bool precedence_must_yield(const Role *role, const SmInfo *other); /* Whatever the priorities and the policy say. */
/* This member has only its files, and that manager tells of a log. Such a one may well hide its SM_Key. */
bool precedence_has_only_files(const Role *role, uint64_t port_guid);
/* That port has proved that its cluster was restored later than this one. */
bool precedence_is_successor(const Role *role, uint64_t port_guid);
