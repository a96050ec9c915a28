/* ha/state.h: the state that the parts of a Role share. Private to ha/. */
#pragma once
#include "base/clock.h"
#include "ha/ballot.h"
#include "ha/lease.h"
#include "ha/role.h"
#include "mad/attributes.h"

#define LONG_AGO (INT64_MIN / 2)

typedef struct {
    bool is_linked; /* Over Ethernet. */
    Pb__Heartbeat *heartbeat;
    int64_t heartbeat_ms;
    int64_t holdover_since_ms; /* While this member has had a quorum and that one none. Otherwise NEVER. */
    uint64_t port_guid;        /* From its last SMInfo. */
    int64_t asked_ms;          /* When it last asked for a grant, with a ballot that was then the newest. */
    uint32_t round_to_answer;
    bool is_owed_heartbeat, is_being_asked;

    bool is_being_probed, is_way_being_tried;
    int64_t unlinked_ms, probe_at_ms;
    int64_t way_tried_ms, way_found_ms; /* The directed route to its port, as far as its switch. */
    uint64_t probed_in_ballot;
    bool is_dead;      /* Its port showed no subnet manager, and there has been no sign of it since. */
    bool guesses_seat; /* By its last note over the fabric: it has heard from no cluster, so it has no log. */
    uint32_t revision; /* Of the policy, by its last note. 0 if it did not say. */
    unsigned format;   /* The newest that it knows, by its last heartbeat, however old. 0 if none has come. */
} Peer;

static inline Peer peer_new(int64_t asked_ms)
{
    return (Peer){.asked_ms = asked_ms, .way_found_ms = LONG_AGO, .holdover_since_ms = NEVER};
}

/* This member's own port, as last polled. */
typedef struct {
    uint64_t guid;
    char *problem; /* Why there is none. */
    PortInfo info;
    bool is_polled, is_being_polled, tries_other_key;
    unsigned unanswered;
    int64_t poll_at_ms;
} OwnPort;

/* The SMInfo state machine of the member that holds the claim. */
typedef struct {
    SmState state;
    uint64_t surveys_seen;
    unsigned polls_awaited;
    uint64_t generation; /* Polls from before a change of state are ignored. */
    bool has_rival, has_stood_down, has_wrong_key, has_polled_wrong_key;
    ManagerPort rival; /* The foreign manager that matters most. */
    SmInfo rival_info;
    unsigned misses;
    int64_t polled_ms;
    int64_t poll_at_ms;
    GArray *found;    /* The SmInfo of those that answered the last poll. */
    SmInfo handed_by; /* That is yet to be acknowledged, if it has a GUID. */
    uint64_t wrong_key_logged;
    bool is_handed_over;
    bool has_met_successor;    /* So this folder is out of date for good, also while the restored cluster is away. */
    uint64_t surveys_at_start; /* Of the duty in hand. */
    unsigned intruder_polls;   /* That found a master which may not be one. */
    bool has_intruder, owes_audit; /* In the last poll; and for what it wrote meanwhile. */
    unsigned handovers_unheard;    /* Sent to the rival, until it takes one or is seen as master. */
} Rivals;

/* What stands behind a manager's claim, the weakest first. Other programs than qsmd do not tell. */
typedef enum { BACKING_UNKNOWN, BACKING_FILES, BACKING_LOG, BACKING_QUORUM } Backing;

typedef struct {
    uint64_t guid;
    Backing backing;
    uint32_t restored_s;
    bool is_proven; /* Its note is signed with the key of this cluster, or of its ancestry. */
} Foreigner;

/* A standby that the master reaches over Ethernet but not over the fabric. */
typedef struct {
    int64_t asked_over_fabric_ms;
    int64_t since_ms, scout_at_ms; /* NEVER while it is not apart. */
    uint64_t surveys_seen;
    unsigned reach; /* End ports on its side, at the last look. 0 if that has a manager. */
} Apartness;

/* What operators have asked the holder to record. Bits are members. */
typedef struct {
    uint32_t drain, undrain;
    bool pause, resume;
    Acknowledgement acknowledgement; /* To record, if it has an id. */
    char *seize_reason;
    unsigned format; /* To finalize, or 0. */
    uint32_t remove;
    ClusterMember newcomer; /* To add, if it has a name. */
} Orders;

typedef struct {
    bool is_checking, has_begun;
    char *check;
    uint64_t last_ballot; /* That this member's last run held. */
    int64_t spared_until_ms;
    uint64_t awaited_ballot; /* Of the last master that announced a restart. */
    int64_t awaited_until_ms;
} Restart;

struct Role {
    RoleSetup setup;
    RoleHooks hooks;
    Vl15 *vl15;
    const Cluster *cluster;
    Cluster own_cluster;
    bool is_outsider;      /* A running cluster has said that this is none of its members. */
    bool is_in_wrong_seat; /* An outsider only until it has stored its seat and restarted. */
    int64_t now_ms, started_ms;

    JournalState journal;
    Pb__Mastership *record; /* The committed one. Never NULL: its epoch is 0 before the first claim. */
    int64_t record_seen_ms; /* When its epoch began here. */
    FabricOptions options;
    Ancestry ancestry; /* Of the working view. */
    uint64_t revision;
    int64_t leader_seen_ms;
    int64_t let_go_ms; /* When the log last let go of a member that is leaving. */
    FabricReport *report;

    OwnPort port;
    const char *stuck_part;
    Peer peers[CLUSTER_MAX_MEMBERS];
    Pb__Heartbeat *own_heartbeat; /* As last sent. */
    GBytes *own_heartbeat_bytes;
    int64_t heartbeat_at_ms;

    Lease lease;
    LeaseMessage last_ask;
    char *reason;     /* For the claim that it holds. */
    uint32_t awaited; /* The members that may have been writing when it made that claim. */
    Tenure tenure;    /* Its id is 0 until it has outwaited them. */
    SmDuty duty;
    int64_t overlay_until_ms; /* It was deposed while holding over, and may yet take that up again. Or 0. */
    uint64_t fence_tenure;
    int64_t fence_until_ms, wrote_until_ms;
    uint64_t followed_epoch, claimed_epoch, lost_epoch, last_tenure_id;
    bool is_in_doubt; /* It writes nothing until every member has answered, or had its chance. */
    bool is_committing, was_master;
    bool awaits_flush;         /* Its claim is committed at last, and its overlay soon will be. */
    int64_t claiming_since_ms; /* NEVER unless its claims are not landing. */

    /* What the last master said. */
    int64_t fabric_confirmed_ms, revision_confirmed_ms;
    int64_t woke_ms; /* From a pause. What is read just after that may have been said long before. */
    uint32_t confirmed_revision;
    uint32_t overruled_revision;          /* Another member's, in spite of which the operator trusts this one's. */
    uint64_t confirmed_epoch;             /* The last whose master was heard to have that revision. */
    uint64_t others_epoch;                /* The last that another member is known to have held. */
    bool may_have_been_replaced;          /* While it could not be heard, by a member that is silent now. */
    bool has_met_writer, has_met_sleeper; /* Another member was writing, or believed that it might. */

    int64_t vacant_since_ms, returned_ms, leave_by_ms;
    bool is_deposed_unexplained; /* It is held down for losing the role, and the log has not yet told why. */
    bool was_able, is_disabled;
    Apartness apartness;
    Orders orders;
    char *recovery;
    Restart restart;

    Rivals rivals;
    Foreigner foreigners[2 * CLUSTER_MAX_MEMBERS]; /* The last that answered a poll, the newest first. */
    GArray *managers;                              /* As last told. */
    SmState logged_state;
    uint32_t activity;
};
