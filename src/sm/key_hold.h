/* sm/key_hold.h: files never overrule a live fabric. The first sweep of a new or restored cluster compares the keys of
 * the ports in use with its policy. If any would lose or gain one, all stay as they are until the operator trusts the
 * policy.
 *
 * So they do if a lone member presumes that the policy has never isolated, and the ports show that it has. */
#pragma once
#include "db/key_hold.h"
#include "model/pkey_grants.h"
#include "sm/sweep.h"

KeyHold key_hold_of(const Sm *sm); /* With what is being planned. */
/* For that reason, or because the policy may be out of date. */
bool key_hold_spares_live_ports(const Sm *sm);

/* Moves the record on, in the batch. Call it before keys are planned, if that is due.
 */
bool key_hold_is_under_review(const Sm *sm);
void key_hold_plan(Sm *sm, const PkeyGrants *grants, const GArray *member_guids);

bool port_is_live(Port *end_port);   /* Traffic may depend on its keys. */
bool port_is_unread(Port *end_port); /* It is live, and its keys have never been seen. */
/* From a port's plan, or without one from the table that it has, to the one that `wanted` would give it. All 0 if its
 * table is not known. */
KeyDifference port_key_difference(const Sm *sm, Port *end_port, const GArray *wanted);
char *key_difference_text(KeyDifference difference); /* The caller frees it. */
