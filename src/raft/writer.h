/* raft/writer.h: makes the blocking calls of a Storage on a worker, in order. Entries that queue up behind a sync
 * share the next. It also tidies, checks the stored data now and then, and moves the log to another format. */
#pragma once
#include "raft/store.h"

typedef struct LogWriter LogWriter;
typedef struct DiskRequest DiskRequest;

struct DiskRequest {
    enum { DISK_APPEND, DISK_WRITE_SNAPSHOT, DISK_READ_SNAPSHOT } kind;
    raft_index first;
    const struct raft_entry *entries;
    unsigned count;
    SnapshotWrite write;                              /* A read fills in the snapshot, unless it is damaged. */
    void (*done)(DiskRequest *request, bool is_done); /* Later. Those that are not done hear of it at the close. */
};

typedef struct {
    void (*failed)(void *user, const char *action, const GError *error); /* Nothing more is stored. */
    void (*checked)(void *user, const GError *damage);
    bool (*is_sound_snapshot)(GBytes *data); /* On a worker. */
    /* The log is now whole in both formats. True makes the new one count from here on. */
    bool (*converted)(void *user, LogFormat format);
    void (*wake)(void *user);
    void *user;
} WriterHooks;

/* Takes a storage that has been loaded. */
LogWriter *writer_new(LogStore *store, Storage *storage, LogFormat format, Ballot ballot, const WriterHooks *hooks);
void writer_close(LogWriter *writer, void (*closed)(void *user)); /* Later, once it has freed itself. */

void writer_submit(LogWriter *writer, DiskRequest *request);
void writer_stop(LogWriter *writer); /* What has not begun is not done. */
/* These block. */
void writer_set_ballot(LogWriter *writer, Ballot ballot);
void writer_append_now(LogWriter *writer, raft_index index, const struct raft_entry *entry);

void writer_run(LogWriter *writer, int64_t now_ms); /* Often. */
void writer_tidy_and_check(LogWriter *writer);      /* From a request's `done`. */
void writer_convert(LogWriter *writer, LogFormat format);
bool writer_is_idle(const LogWriter *writer);
void writer_describe(const LogWriter *writer, char *problem, size_t size); /* Leaves it if all is well. */
