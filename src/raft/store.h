/* raft/store.h: all that a Consensus needs from outside besides its hooks: a disk, random numbers and a worker.
 * raft/folder.h has it; a simulation brings its own chance and worker. The calls are for the Consensus's thread. */
#pragma once
#include <raft.h>

#include "raft/consensus.h"
#include "raft/storage.h"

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
    Cluster cluster;      /* As this member last knew it. */
    bool is_removed;      /* From the cluster. It must not start again. */
    bool has_trust;       /* See consensus_keep_trust(). */
    LogFormat log_format; /* Which files count. */
} LogIdentity;

typedef struct {
    uint64_t index;       /* Of the entry or snapshot that the state machine is working on, or 0. */
    uint64_t crash_index; /* The one at which the process last died, until it is applied. */
} LogMark;

typedef enum {
    OPEN_EXISTING,
    OPEN_AFRESH, /* An empty log, after any other has been moved aside. */
    OPEN_BESIDE, /* An empty log, beside that of the other format. */
} OpenMode;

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
    DEFENCE_KEEP_COMMIT_INDEX = 1 << 8,
    DEFENCE_TELL_HIGHER_TERM = 1 << 9,
    DEFENCE_LONE_VOTER_TERM = 1 << 10,
    DEFENCE_COMMITTED_CONFLICT = 1 << 11,
    DEFENCE_STANDBY_VOTES = 1 << 12,
    DEFENCE_STANDBY_FORGETS_LEADER = 1 << 13,
    DEFENCE_END = 1 << 14,
} Defence;

struct LogStore {
    const char *name; /* For messages: the path of the folder. */
    uint64_t backup;  /* The digest of the one that is staged there for a new cluster, or 0. */

    LogIdentity (*load_identity)(LogStore *store);
    bool (*save_identity)(LogStore *store, const LogIdentity *identity, GError **error); /* Atomic and durable. */
    void (*mend_identity)(LogStore *store); /* Writes it again if the disk's copy is damaged. */
    /* Quick, and never fails. It survives the death of the process, but need not survive that of the host. */
    void (*save_mark)(LogStore *store, const LogMark *mark);
    LogMark (*load_mark)(LogStore *store);

    /* These two block, on any thread. */
    Storage *(*open_log)(LogStore *store, LogFormat format, OpenMode mode, GError **error);
    bool (*erase_log)(LogStore *store, LogFormat format);
    bool (*read_log)(LogStore *store, LogContents *contents, GError **error); /* It needs no write. */

    void *world; /* For the next two. */
    uint64_t (*random)(LogStore *store);
    /* Calls `work`, unless it is NULL, on any thread; and then `done` on this one, never inside the call. */
    void (*run_job)(LogStore *store, void (*work)(void *data), void (*done)(void *data), void *data);

    /* For tests. The daemon leaves them 0. */
    unsigned disabled_defences; /* Of Defence. */
    unsigned snapshot_entries;  /* Between snapshots, in place of the default. */
    int64_t check_ms;           /* Between checks of the stored data, likewise. */
    bool keeps_format;          /* libraft's files need the kernel. */
};

static inline bool log_store_defends(const LogStore *store, Defence defence)
{
    return !(store->disabled_defences & (unsigned)defence);
}
