/* ha/roster.h: what this member concludes about the others and itself. Pure functions of the Role's state. */
#pragma once
#include "ha/state.h"

enum { SILENCES_KEPT_MS = 60000 }; /* After a change of master, until the count of silent masters starts anew. */

const char *roster_name(const Role *role, unsigned member);
int roster_find(const Role *role, const char *name);                           /* One that the record names, or -1. */
const Pb__Mastership__Member *roster_entry(const Role *role, unsigned member); /* NULL if the record has none. */
uint64_t roster_port_guid(const Role *role, unsigned member); /* 0 if it was never known to have a port. */
const ManagerPort *roster_port(const Role *role, unsigned member);

Pb__Heartbeat__Readiness own_readiness(const Role *role);
bool own_is_leaving(const Role *role); /* Stopping, or being removed. */
bool own_port_is_usable(const Role *role);
bool own_is_holding_over(const Role *role);
bool own_lacks_log(const Role *role); /* Its folder is new, wiped or damaged, and it has copied nothing since. */
bool own_has_leader(const Role *role);
int64_t own_hold_down_end_ms(const Role *role);
SmInfo own_sm_info(const Role *role);

int roster_claimant(const Role *role); /* The seat of the newest ballot, or -1. It may be unknown here yet. */
/* Why that member is no longer master, or NULL if it may be. */
const char *roster_vacancy(const Role *role);
int64_t roster_silence_end_ms(const Role *role); /* When its silence will make a vacancy. */
extern const char vacancy_by_silence[];

Pb__Heartbeat__Readiness roster_readiness(const Role *role, unsigned member);
/* The best of the members that can take the role, but for `excluded`. */
int roster_best(const Role *role, int excluded);
unsigned roster_rank(const Role *role); /* How many of those are better than this one. */
