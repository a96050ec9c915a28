/* member/member.h: one member of a cluster: the cores, wired to each other and to nothing else.
 *
 * Each core lives on one of four threads, which share nothing but messages and immutable views. In the daemon they run
 * side by side. A simulation takes their turns one after another, on virtual time. */
#pragma once
#include "api/policy/editor.h"
#include "proto/restart.pb-c.h"
#include "raft/consensus.h"
#include "transport/dispatch.h"

typedef struct Member Member;

typedef enum {
    THREAD_CONTROL, /* The role, SMInfo and operators' commands. It does nothing slow. */
    THREAD_LOG,     /* Raft and the database. */
    THREAD_SWEEP,   /* The subnet manager, and changes to the policy. */
    THREAD_SA,
    THREADS,
} MemberThread;

/* Called on the control thread, but for `wake`. */
typedef struct {
    void (*wake)(void *user, MemberThread thread); /* From any thread: asks for a member_turn() soon. */
    void (*send)(void *user, unsigned member, uint8_t channel, GBytes *message);
    void (*reply)(void *user, uint64_t client, GBytes *reply);
    void (*reopen_issm)(void *user);
    void (*stopped)(void *user); /* After member_stop(), or for a restart: the threads may end. */
    void (*check_program)(void *user, unsigned format); /* One member_program_checked() follows. */
    void (*members_changed)(void *user, const Cluster *cluster);
    void *user;
} MemberHooks;

typedef struct {
    const Options *options;
    const Cluster *cluster;   /* From cluster_resolve(). */
    const uint8_t *key;       /* The cluster key's 32 bytes. */
    const uint8_t *other_key; /* As in RoleSetup. */
    const char *key_id;
    uint64_t incarnation;   /* Random, and new with each start. */
    GPtrArray *partitions;  /* For a new cluster. It is taken, and may be NULL. */
    int64_t unix_offset_ms; /* From the cores' clock to the calendar. */
    MadDevice *device;
    LogStore *store;
    const Heritage *heritage; /* For a new cluster too. It may be NULL, and must otherwise outlive the member. */
    const Pb__Restart__Role *last_run; /* After a restart in place, or NULL. */
} MemberSetup;

Member *member_new(int64_t now_ms, const MemberSetup *setup, const MemberHooks *hooks);
/* When no thread runs any more: sends the responses that are still queued, and cancels the requests. */
void member_flush(Member *member);
void member_free(Member *member); /* When nothing delivers MADs any more either. */
MadDispatch *member_dispatch(Member *member);
MadQueue *member_mads(Member *member, MemberThread thread); /* Where most of that thread's wait for its turn. */
/* Once it has stopped. True if that was for a restart in place, and then `handed_over` is for its next run. */
bool member_hand_over(const Member *member, Pb__Restart__Role *handed_over);

/* Does what the thread has to do. Returns when its next turn is due, at the latest. */
int64_t member_turn(Member *member, MemberThread thread, int64_t now_ms);
DbView *member_view(Member *member); /* The latest, for any thread. The caller unrefs it. */

/* Any thread may call these. They borrow their arguments, and take effect in a later turn. */
void member_set_port(Member *member, uint64_t guid, const char *problem); /* 0, with the reason, for none. */
void member_link_changed(Member *member, unsigned peer, bool is_up);
void member_hear_list(Member *member, const Cluster *list); /* Of a peer that got no link because of it. */
void member_receive(Member *member, unsigned peer, uint8_t channel, GBytes *message);
void member_request(Member *member, uint64_t client, GBytes *request);
void member_client_gone(Member *member, uint64_t client);
/* Its own files, just read. With `only_records` the cluster learns of them and does not adopt them. */
void member_offer_files(Member *member, const PolicyFiles *files, bool only_records);
void member_request_sweep(Member *member);
void member_program_checked(Member *member, const char *refusal); /* "" if the new program can take over. */
void member_stop(Member *member);                                 /* Hands over the role first. */
