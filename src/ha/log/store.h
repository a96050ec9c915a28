/* ha/log/store.h: all that a Consensus needs from outside besides its hooks: a disk, random numbers and a worker.
 * The daemon's is in ha/log/folder.h; a simulation brings its own. Everything runs on the Consensus's thread. */
#pragma once
#include <raft.h>

#include "ha/log/consensus.h"

typedef struct {
    uint64_t id;                            /* This member's Raft id. 0 in a new store. */
    uint64_t founders[CLUSTER_MAX_MEMBERS]; /* Their ids, which identify the cluster. All 0 until it has formed. */
} LogIdentity;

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
    DEFENCE_DROP_LATE_VOTES = 1 << 12,
    DEFENCE_ANSWER_OLD_TERMS = 1 << 13,
} Defence;

struct LogStore {
    const char *name; /* For messages: the path of the folder. */

    LogIdentity (*load_identity)(LogStore *store);
    bool (*save_identity)(LogStore *store, const LogIdentity *identity, GError **error); /* Atomic and durable. */
    uint64_t (*random)(LogStore *store);

    /* Fills in the storage half of `disk`, after erasing the log if `erase` is set: bootstrap, load, start (which
     * gets no callbacks), set_term, set_vote, append, truncate, snapshot_put, snapshot_get and close. Nothing calls its
     * `init`. Requests and close complete later, never inside the call, and appends complete in order. */
    bool (*open_disk)(LogStore *store, struct raft_io *disk, uint64_t id, bool erase, GError **error);
    void (*release_disk)(LogStore *store, struct raft_io *disk); /* Once it has closed. */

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
