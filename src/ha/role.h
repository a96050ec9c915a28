/* ha/role.h: which member is master, and whether it may write. A core with one owner, whose thread does nothing slow.
 *
 * Among themselves the members settle who holds the claim to an epoch. That member then faces other subnet managers as
 * a single one would, by SMInfo. */
#pragma once
#include "db/acknowledgements.h"
#include "db/ancestry.h"
#include "mad/sm_info.h"
#include "model/policy.h"
#include "model/report.h"
#include "proto/heartbeat.pb-c.h"
#include "proto/mastership.pb-c.h"
#include "proto/restart.pb-c.h"
#include "replica/journal.h"
#include "transport/vl15.h"

#define POLICY_NOT_WRITTEN "the newest policy is not written yet"

typedef struct Role Role;

typedef struct {
    /* Sets and commits name the tenure that they are made in, so none outlives it. */
    void (*move_fence)(void *user, uint64_t tenure, int64_t until_ms);
    void (*serve)(void *user, Tenure tenure); /* As journal_serve(). */
    void (*assign)(void *user, SmDuty duty, uint64_t tenure);
    /* These take the batch. Exactly one role_committed() follows, and no other commit is made before that. */
    void (*claim)(void *user, uint64_t epoch, DbBatch *batch);
    void (*commit)(void *user, uint64_t tenure, DbBatch *batch);
    void (*send)(void *user, unsigned member, GBytes *heartbeat);
    void (*member_died)(void *user, unsigned member, unsigned rank);     /* As consensus_member_died(). */
    void (*testified)(void *user, unsigned member, Testimony testimony); /* As journal_hear(). */
    void (*recover)(void *user);
    void (*check_program)(void *user, unsigned format); /* One role_take_program_check() follows. */
    void (*reopen_issm)(void *user);
    void (*request_sweep)(void *user);
    void (*request_audit)(void *user);
    void (*managers_changed)(void *user, GArray *managers); /* Borrows them: the SmInfo of every one known. */
    void (*describe_faults)(void *user,
                            Pb__Heartbeat__Fabric *fabric); /* Fills in their part of a master's heartbeat. */
    void *user;
} RoleHooks;

typedef struct {
    const Cluster *cluster;            /* It is copied. */
    const uint8_t *key;                /* SIGNING_KEY_BYTES */
    const uint8_t *other_key;          /* Also accepted, during a rotation. Or NULL. */
    const char *key_id;                /* Or NULL. */
    uint8_t priority, master_priority; /* The second, if it is higher, while it is master. */
    int64_t unix_offset_ms;            /* From the cores' clock to the calendar. */
    uint64_t incarnation;              /* Random, and new with each start. */
    FabricOptions options;             /* Until the database has any. */
    Ancestry first_ancestry;           /* That a cluster which this member founds would have. */
    const Pb__Restart__Role *last_run; /* After a restart in place, or NULL. */
} RoleSetup;

Role *role_new(int64_t now_ms, const RoleSetup *setup, Vl15 *vl15, const RoleHooks *hooks);
void role_free(Role *role);

/* Call first on every turn of the thread. The other functions take their time from it. */
void role_wake(Role *role, int64_t now_ms);
void role_set_port(Role *role, uint64_t guid, const char *problem); /* A `guid` of 0, with the reason, for none. */
void role_set_stuck(Role *role, const char *part);                  /* A static name, or NULL if all is well. */
void role_follow(Role *role, const JournalState *state);
void role_take_report(Role *role, FabricReport *report);
void role_committed(Role *role);
void role_link_changed(Role *role, unsigned member, bool is_up);
void role_receive_heartbeat(Role *role, unsigned member, GBytes *heartbeat);
void role_receive_sm_info(Role *role, MadBuffer *request); /* Takes the buffer. */
/* Call last on every turn. It runs the Vl15 too. Returns when the next turn is due, at the latest. */
int64_t role_run(Role *role);

/* This member takes the role, and keeps it whatever the priorities. */
void role_seize(Role *role, const char *reason);
void role_set_priority(Role *role, uint8_t priority);
/* For the holder, with a quorum. The record shows when they have taken effect. */
void role_set_drained(Role *role, unsigned member, bool is_drained);
void role_set_paused(Role *role, bool is_paused);
bool role_acknowledge(Role *role, Acknowledgement acknowledgement); /* False while another waits. */
/* For the holder. Both end with role_trust_policy(): a policy that may be out of date, and the hold of db/key_hold.h.
 */
bool role_holds_keys(const Role *role);
void role_trust_policy(Role *role);
/* As consensus_recover(). The outcome is NULL until it is known, and then the refusal, or "". */
void role_recover(Role *role);
void role_take_recovery(Role *role, const char *refusal);
const char *role_recovery(const Role *role);
/* Lets another member take the role. It is safe to exit once role_has_left(). */
void role_leave(Role *role);
bool role_has_left(const Role *role);

/* For operators. Members are indexes into the Cluster, and -1 is none. */
const Cluster *role_cluster(const Role *role);                          /* The same pointer for the life of the Role. */
const Pb__Heartbeat *role_heartbeat(const Role *role, unsigned member); /* NULL if it is silent. */
int role_holder(const Role *role);                                      /* That is alive and past its predecessors. */
int role_unheard_master(const Role *role); /* That is alive, but only heard over the fabric. */
int role_best_standby(const Role *role);
uint64_t role_epoch(const Role *role);
int64_t role_unix_ms(const Role *role);
bool role_has_quorum(const Role *role); /* And the master, if it is this member, is not holding over. */
const Pb__Mastership *role_record(const Role *role);
const DbView *role_committed_view(const Role *role);
bool role_is_drained(const Role *role, unsigned member);
