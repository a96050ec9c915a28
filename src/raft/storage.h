/* raft/storage.h: an open log on disk. Each call blocks, on any thread but one at a time, and what it has stored is
 * durable once it succeeds. After a failure only `close` may follow. Damage gives SEAL_ERROR_DAMAGED. */
#pragma once
#include <glib.h>
#include <raft.h>
#include <stdbool.h>

typedef enum {
    LOG_IN_SQLITE,
    LOG_IN_SEGMENTS, /* libraft's own files, for as long as the cluster may go back to 0.2.0. */
} LogFormat;

typedef struct {
    raft_term term;
    raft_id vote;
} Ballot;

typedef struct {
    raft_index index, configuration_index; /* 0 if there is no snapshot. */
    raft_term term;
    GBytes *configuration, *data;
} StoredSnapshot;

typedef struct {
    Ballot ballot;
    StoredSnapshot snapshot;
    raft_index first_index;
    GArray *entries; /* Of struct raft_entry, each with its own buffer from raft_malloc(). */
} LogContents;

typedef struct {
    StoredSnapshot snapshot;
    unsigned trailing;   /* The entries up to its index that stay. 0 replaces the whole log. */
    size_t stored_bytes; /* It counts once these are all of its data. */
} SnapshotWrite;

typedef struct Storage Storage;

struct Storage {
    bool (*load)(Storage *storage, LogContents *contents, GError **error); /* The first call. */
    bool (*set_ballot)(Storage *storage, Ballot ballot, GError **error);
    /* In place of all the entries from `first` on. */
    bool (*append)(Storage *storage, raft_index first, const struct raft_entry entries[], unsigned count,
                   GError **error);
    /* Stores some more of it, so that other calls can come in between. */
    bool (*write_snapshot)(Storage *storage, SnapshotWrite *write, GError **error);
    bool (*read_snapshot)(Storage *storage, StoredSnapshot *snapshot, GError **error); /* It may be called again. */
    void (*close)(Storage *storage);

    bool is_untidy;
    bool (*tidy)(Storage *storage, GError **error); /* Work that no acknowledgement need wait for. */
    /* Reads from the disk all that a restart would. It may run beside any call but `load`, `tidy` and `close`, and
     * others may follow its failure. May be NULL. */
    bool (*check)(Storage *storage, GError **error);
};

bool snapshot_is_written(const SnapshotWrite *write);
void stored_snapshot_clear(StoredSnapshot *snapshot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoredSnapshot, stored_snapshot_clear)
StoredSnapshot stored_snapshot_of(const struct raft_snapshot *snapshot); /* It borrows the data. */
struct raft_snapshot *stored_snapshot_for_raft(const StoredSnapshot *stored);
GBytes *configuration_encode(const struct raft_configuration *configuration);

void log_contents_add(LogContents *contents, raft_term term, enum raft_entry_type type, const void *data, size_t size);
unsigned log_contents_count(const LogContents *contents);
struct raft_entry *log_contents_entry(const LogContents *contents, unsigned position);
void log_contents_clear(LogContents *contents);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogContents, log_contents_clear)

void file_drop_from_cache(const char *path); /* So that the next read is from the disk. */

/* Fills a new log, which has not been loaded. */
bool storage_fill(Storage *storage, const LogContents *contents, GError **error);
