/* raft/parts.h: the inside of a Consensus. Private to this folder.
 *
 *   consensus.c  events, proposals and status      startup.c  opening the folder, forming and starting
 *   greeting.c   what members tell each other      healing.c  retrying, discarding and recovering the log
 *   seating.c    changes of the list of members      trust.c    the note of trust in the policy */
#pragma once
#include "raft/election.h"
#include "raft/forming.h"
#include "raft/membership.h"

enum { GREETING_MS = 250 };

/* The most that a member is known to have stored for good. A folder with less has forgotten something. */
typedef struct {
    raft_id id;
    raft_term term;
    raft_index index;
} Witness;

/* What the others must hear of at once when it changes. */
typedef struct {
    bool is_running, is_voter, knows_leader;
    bool is_leaving; /* It will discard its log as soon as it may. */
} Conduct;

/* A member's last greeting. */
typedef struct {
    int64_t heard_ms;
    Conduct conduct;
    unsigned voters;
    Witness of_receiver;
    bool knows_receiver_leaves;
    uint32_t revision; /* Of its list of members. */
    LogTrust trust;
} Report;

typedef struct {
    LogTrust own;
    bool is_unwritten; /* The last write failed, so the folder may hold either. */
    int64_t retry_ms;
} Trust;

typedef struct {
    char wish[100];   /* Why the owner asked for a discard. */
    char reason[100]; /* Why the log was discarded, until this member votes again. */
    bool is_restarting, resets_state;
    bool is_waiting; /* For `retry_ms`. */
    int64_t retry_ms, retry_gap_ms, discard_ms;
    char obstacle[256]; /* Why the log could not be discarded. */
} Healing;

struct Consensus {
    Cluster cluster, stored_cluster;
    bool is_unseated, is_removed; /* Its seat is no longer its own, so this run is about to end. */
    Shim shim;
    Forming forming;
    Election election;
    Membership membership;
    Healing healing;
    Trust trust;
    LogStatus status, told_status;

    bool is_linked[CLUSTER_MAX_MEMBERS];
    Report reports[CLUSTER_MAX_MEMBERS];
    Witness witnesses[CLUSTER_MAX_MEMBERS]; /* They outlast the links. */
    Conduct told;
    Standing standing; /* The last, if the log has stopped. */
    int64_t next_greeting_ms;

    GQueue held; /* Of proposals. */
    size_t held_bytes;
    void (*closed)(void *user);
};

/* startup.c */
void startup_open(Consensus *consensus); /* Calls no hook. */
void startup_run(Consensus *consensus);
void startup_salvage(Consensus *consensus); /* After startup_run(). */
bool startup_save_identity(Consensus *consensus, const LogIdentity *identity, GError **error);
bool startup_adopt_format(void *consensus, LogFormat format);

/* seating.c */
void seating_note_founding(Consensus *consensus);

/* trust.c */
void trust_describe(const Consensus *consensus, LogStatus *status);

/* greeting.c */
void greeting_send(Consensus *consensus, unsigned member);
void greeting_send_all(Consensus *consensus);
void greeting_receive(Consensus *consensus, unsigned member, const Pb__LogGreeting *greeting);
void greeting_take_attendance(Consensus *consensus);
void greeting_note_progress(Consensus *consensus);
int64_t greeting_run(Consensus *consensus);

/* healing.c */
bool healing_is_leaving(const Consensus *consensus);
void healing_run(Consensus *consensus);
void healing_describe(const Consensus *consensus, char *problem,
                      size_t size); /* Leaves it if there is no more to say. */
