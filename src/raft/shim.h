/* raft/shim.h: libraft, and the struct raft_io and raft_fsm that stand between it and everything else. They hold the
 * defences that docs/raft.md lists. Private to this folder; the Consensus owns it.
 *
 *   shim.c        life cycle, time and status        shim_send.c     messages from libraft
 *   shim_disk.c   requests to the store's disk       shim_receive.c  messages to libraft
 *   shim_state.c  entries and snapshots                                                      */
#pragma once
#include "consensus.pb-c.h"
#include "raft/bulk.h"
#include "raft/crashes.h"
#include "raft/seal.h"
#include "raft/store.h"
#include "raft/tail.h"
#include "raft/terms.h"
#include "raft/writer.h"

enum { HEARTBEAT_MS = 100, ELECTION_MS = 300 };

/* Why the log has stopped, by what cures it. */
typedef enum {
    FAULT_NONE,
    FAULT_DISK,   /* Trying again may. */
    FAULT_DAMAGE, /* Trying again may, and discarding the log does. */
    FAULT_STALE,  /* Discarding the log, or recovering from it. */
    FAULT_FINAL,  /* Only the operator. */
} Fault;

/* Of the stored data, while the log runs from memory. */
typedef enum {
    STORED_SOUND,
    STORED_DAMAGED,
    STORED_REWRITING, /* A new snapshot takes the place of the old one, and of the entries before it. */
    STORED_REWRITTEN, /* The next check decides. */
    STORED_LOST,      /* Only discarding the log cures it. */
} Soundness;

typedef struct {
    raft_id id;      /* From its last greeting. */
    bool is_present; /* Linked, and running the same cluster's log. */
    BulkReceiver incoming;

    /* What this member, as leader, has sent it in this term on this link. */
    raft_index sent_index, announced_index, snapshot_index;
    int64_t snapshot_until_ms; /* Until then a snapshot counts as under way. */
    BulkSender outgoing;
} Fellow;

typedef struct {
    struct raft raft;
    struct raft_io io;
    struct raft_fsm fsm;
    raft_io_tick_cb tick;
    raft_io_recv_cb receive;
    raft_io_close_cb io_closed;

    const Cluster *cluster;
    LogStore *store;
    ConsensusHooks hooks;
    void (*closed)(void *owner);
    bool (*converted)(void *owner, LogFormat format); /* As in WriterHooks. */
    void *owner;
    int64_t now_ms;

    /* These belong with the state machine, so they outlast libraft. */
    raft_index applied_index; /* A log that is opened again passes over the entries up to here. */
    Tail tail;
    Crashes crashes;

    int64_t next_tick_ms;
    bool is_tick_postponed;
    enum { SHIM_CLOSED, SHIM_OPEN, SHIM_RUNNING, SHIM_CLOSING } stage;
    char failure[sizeof((LogStatus){0}).problem]; /* Once set, nothing is sent, stored or applied. */
    Fault fault;

    Fellow fellows[CLUSTER_MAX_MEMBERS];
    GQueue sends;          /* Of struct raft_io_send: done, but libraft has not been told. */
    raft_term leader_term; /* The last in which a leader was heard. */
    int64_t leader_heard_ms;
    raft_index goal_index; /* The first commit index that a leader vouched for. */
    bool is_answering_old_term;
    bool has_warned_of_rubbish;
    raft_term sent_term; /* The one that the fellows' records of what was sent are about. */
    GBytes *held_snapshot;
    unsigned held_snapshot_sender;

    GArray *terms;
    raft_term last_term;      /* Of the last entry. */
    raft_term own_term;       /* The last in which this member made an entry, */
    raft_index own_index;     /* and the first that it made then. */
    raft_index restore_index; /* Of the snapshot that libraft will restore next. */
    raft_term loaded_term;    /* Of the snapshot that libraft is about to send. */
    raft_index append_index;  /* Of the next entry that libraft will write. */
    LogWriter *writer;
    LogContents loaded; /* Until libraft starts. */
    unsigned snapshot_puts;
    bool is_encoding;
    Soundness soundness;
    char damage[80];

    GQueue submissions;
    size_t submitted_bytes;
    void *captured;
    GArray *applied_sizes; /* Of the entries since the last snapshot. */
    size_t applied_bytes;
} Shim;

#define SHIM_OF(pointer, field) ((Shim *)(void *)((char *)(pointer)-offsetof(Shim, field)))

extern const SealFormat snapshot_format;

/* shim.c. The caller sets the fields from `cluster` to `now_ms` first. After a failure it calls shim_close(). */
void shim_open(Shim *shim, raft_id id, LogFormat format, bool erase);
void shim_bootstrap(Shim *shim, const uint64_t founders[CLUSTER_MAX_MEMBERS]);
void shim_make_only_voter(Shim *shim);
void shim_start(Shim *shim, bool is_founder);
int64_t shim_run(Shim *shim);
void shim_close(Shim *shim); /* Calls `closed` later, unless the stage is SHIM_CLOSED already. */
void shim_renew(Shim *shim); /* Once it has closed, before it is opened again. */

void shim_fail(Shim *shim, Fault fault, const char *format, ...) G_GNUC_PRINTF(3, 4);
raft_id shim_new_id(const Shim *shim);
bool shim_is_running(const Shim *shim);
bool shim_leads(const Shim *shim);
int shim_leader(Shim *shim);                      /* A member, or -1. */
int shim_member_of(const Shim *shim, raft_id id); /* -1 if unknown. */
bool shim_is_voter(const Shim *shim, raft_id id);
bool shim_is_standby(const Shim *shim); /* As far as its own log says, it gets entries but has no vote yet. */
unsigned shim_count_voters(const struct raft_configuration *configuration);
const struct raft_server *shim_find_server(const Shim *shim, unsigned member); /* NULL if Raft does not list it. */
bool shim_has_committed_in_term(const Shim *shim);
raft_index shim_settled_index(Shim *shim); /* A leader's commit index once that covers earlier terms, or 0. */
void shim_set_fellow(Shim *shim, unsigned member, raft_id id); /* 0 if it is absent. */

/* shim_disk.c */
bool shim_disk_open(Shim *shim, LogFormat format, bool erase);
void shim_append_configuration(Shim *shim, const struct raft_configuration *configuration); /* Before the start. */

/* shim_state.c */
void shim_state_attach(Shim *shim);
void shim_submit(Shim *shim, GBytes *entry); /* As leader, outside a transfer. NULL: an entry that changes nothing. */
void shim_reap_submissions(Shim *shim);
void shim_note_damage(Shim *shim, const char *what);
void shim_replace_snapshot(Shim *shim); /* If the stored data is damaged. As leader, outside a transfer. */
void shim_reset_state(Shim *shim);
void shim_salvage(Shim *shim); /* Fills an empty state and tail from a log that cannot be opened. */
void shim_read_tail(Shim *shim, void (*entry)(void *user, const uint8_t *data, size_t size), void *user);

/* shim_send.c */
int shim_send(struct raft_io *io, struct raft_io_send *request, const struct raft_message *message,
              raft_io_send_cb done);
void shim_send_bytes(Shim *shim, unsigned member, GBytes *message); /* Takes the message. */
void shim_continue_snapshot(Shim *shim, unsigned member);
void shim_announce_commit(Shim *shim);
void shim_complete_sends(Shim *shim);
void shim_forget_sent(Fellow *fellow);

/* shim_receive.c */
void shim_receive(Shim *shim, unsigned member, const Pb__LogMessage *message);
void shim_receive_held_snapshot(Shim *shim);
