/* ha/state.h: the state that the parts of a Role share. Private to ha/. */
#pragma once
#include "ha/lease.h"
#include "ha/role.h"
#include "mad/attributes.h"
#include "proto/mastership.pb-c.h"

typedef struct {
    bool is_linked; /* Over Ethernet. */
    Pb__Beacon *beacon;
    int64_t beacon_ms;
    uint32_t round_to_answer;
    bool is_owed_beacon, is_being_asked;

    bool is_being_probed;
    int64_t unlinked_ms, probe_at_ms;
    uint64_t probed_in_epoch;
    uint64_t dead_in_epoch; /* Its port showed no subnet manager when this was the newest epoch. */
} Peer;

/* This member's own port, as last polled. */
typedef struct {
    uint64_t guid;
    char *problem; /* Why there is none. */
    PortInfo info;
    bool is_polled, is_being_polled;
    int64_t poll_at_ms;
} OwnPort;

/* The SMInfo state machine of the member that holds the claim. */
typedef struct {
    SmState state;
    uint64_t surveys_seen;
    unsigned polls_awaited;
    uint64_t generation; /* Polls from before a change of state are ignored. */
    bool has_rival, has_stood_down;
    ManagerPort rival; /* The foreign manager that matters most. */
    SmInfo rival_info;
    unsigned misses;
    int64_t polled_ms;
    int64_t poll_at_ms;
    GArray *found; /* The SmInfo of those that answered the last poll. */
    uint64_t acknowledge_to, wrong_key_logged;
    bool is_handed_over;
} Rivals;

struct Role {
    RoleSetup setup;
    RoleHooks hooks;
    Vl15 *vl15;
    const Cluster *cluster;
    int64_t now_ms, started_ms;

    DbView *view;
    Pb__Mastership *record; /* Never NULL. Its epoch is 0 before the first claim. */
    FabricOptions options;
    LogStatus log;
    int64_t leader_seen_ms;
    FabricReport *report;

    OwnPort port;
    Peer peers[CLUSTER_MAX_MEMBERS];
    Pb__Beacon *own_beacon; /* As last sent. */
    GBytes *own_beacon_bytes;
    int64_t beacon_at_ms;

    Lease lease;
    uint64_t followed_epoch, last_held_epoch;
    bool is_committing, is_serving;
    SmDuty duty;
    int64_t fence_until_ms;
    int64_t fabric_vouched_ms; /* When a master last said that it has the fabric. */
    int64_t vacant_since_ms, held_back_until_ms, leave_by_ms;
    bool was_able, is_disabled;
    char *seize_reason;

    Rivals rivals;
    GArray *managers; /* As last told. */
    SmState logged_state;
    uint32_t activity;
};
