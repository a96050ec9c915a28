/* ha/log/store.h: all that a Consensus needs from outside besides its hooks: a disk, random numbers and a worker.
 * The daemon's is in ha/log/folder.h; a simulation brings its own. Everything runs on the Consensus's thread. */
#pragma once
#include <raft.h>

#include "ha/log/consensus.h"
#include "ha/log/tail.h"

enum { LINEAGE_TAGS = 16 };

typedef struct {
    uint64_t founders[CLUSTER_MAX_MEMBERS]; /* Their ids, which identify the cluster. All 0 until it has formed. */
    uint64_t generation;                    /* How often it was recovered. */
    uint64_t tags[LINEAGE_TAGS];            /* A random number for each recovery, newest first. */
} Lineage;

typedef enum {
    FOLDER_SOUND,
    FOLDER_RECOVERING, /* The log has yet to get the entry that makes this member the only voter. */
    FOLDER_STALE,      /* The log must not be used for Raft again, unless the operator recovers from it. */
} FolderState;

typedef struct {
    uint64_t id; /* This member's Raft id. 0 in a new store. */
    Lineage lineage;
    FolderState state;
    Cluster cluster; /* As this member last knew it. */
    bool is_removed; /* From the cluster. It must not start again. */
    bool has_trust;  /* See consensus_keep_trust(). */
} LogIdentity;

typedef struct {
    uint64_t index;       /* Of the entry or snapshot that the state machine is working on, or 0. */
    uint64_t crash_index; /* The one at which the process last died, until it is applied. */
} LogMark;

/* What a log holds, for a member that cannot open it. */
typedef struct {
    GBytes *snapshot; /* Sealed, or NULL. */
    raft_index snapshot_index;
    Tail tail;
} LogContents;

/* The defences against libraft's faults that a simulation can reach. docs/raft.md describes them. */
typedef enum {
    DEFENCE_PAD_ENTRIES = 1 << 0,
    DEFENCE_REPLACE_WIPED = 1 << 1,
    DEFENCE_CHECK_MESSAGES = 1 << 2,
    DEFENCE_ONE_SNAPSHOT_WRITE = 1 << 3,
    DEFENCE_SNAPSHOT_TERM = 1 << 4,
    DEFENCE_CHANGE_COMES_FIRST = 1 << 5,
    DEFENCE_SNAPSHOT_MEMBERSHIP = 1 << 6,
    DEFENCE_SEND_SNAPSHOT_ONCE = 1 << 7,
    DEFENCE_SNAPSHOT_HASH = 1 << 8,
    DEFENCE_STOP_ON_DISK_ERROR = 1 << 9,
    DEFENCE_KEEP_COMMIT_INDEX = 1 << 10,
    DEFENCE_TELL_HIGHER_TERM = 1 << 11,
    DEFENCE_LONE_VOTER_TERM = 1 << 12,
    DEFENCE_COMMITTED_CONFLICT = 1 << 13,
    DEFENCE_STANDBY_VOTES = 1 << 14,
    DEFENCE_STANDBY_FORGETS_LEADER = 1 << 15,
    DEFENCE_END = 1 << 16,
} Defence;

struct LogStore {
    const char *name; /* For messages: the path of the folder. */
    uint64_t backup;  /* The digest of the one that is staged there for a new cluster, or 0. */

    LogIdentity (*load_identity)(LogStore *store);
    bool (*save_identity)(LogStore *store, const LogIdentity *identity, GError **error); /* Atomic and durable. */
    /* Quick, and never fails. It survives the death of the process, but need not survive that of the host. */
    void (*save_mark)(LogStore *store, const LogMark *mark);
    LogMark (*load_mark)(LogStore *store);
    uint64_t (*random)(LogStore *store);

    /* Fills in the storage half of `disk`, after moving the log aside if `erase` is set: bootstrap, recover, load,
     * start (which gets no callbacks), set_term, set_vote, append, truncate, snapshot_put, snapshot_get and close.
     * Nothing calls its `init`. Requests and close complete later, never inside the call, and appends complete in
     * order. A damaged file gives SEAL_ERROR_DAMAGED. */
    bool (*open_disk)(LogStore *store, struct raft_io *disk, uint64_t id, bool erase, GError **error);
    void (*release_disk)(LogStore *store, struct raft_io *disk); /* Once it has closed. */
    /* Reads the log without writing to it. The caller owns the contents. May be NULL. */
    bool (*read_disk)(LogStore *store, uint64_t id, LogContents *contents, GError **error);

    /* Calls `work`, unless it is NULL, on any thread; and then `done` on this one, never inside the call. */
    void (*run_job)(LogStore *store, void (*work)(void *data), void (*done)(void *data), void *data);

    /* For tests. The daemon leaves both 0. */
    unsigned disabled_defences; /* Of Defence. */
    unsigned snapshot_entries;  /* Between snapshots, in place of the default. */
};

static inline bool log_store_defends(const LogStore *store, Defence defence)
{
    return !(store->disabled_defences & (unsigned)defence);
}
