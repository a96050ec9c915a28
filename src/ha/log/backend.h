/* ha/log/backend.h: libraft's libuv backend as a disk only, and libuv's workers. The log's loop owns them. */
#pragma once
#include <glib.h>
#include <raft.h>
#include <raft/uv.h>

#include "ha/log/store.h"

typedef struct {
    uv_loop_t *loop;
    struct raft_uv_transport transport;
} Backend;

bool backend_open(Backend *backend, struct raft_io *disk, const char *path, raft_id id, GError **error);
/* Loads the log at `path`, which it may rewrite, and closes it again. It blocks. */
bool backend_read(const char *path, raft_id id, LogContents *contents, GError **error);
void backend_run_job(Backend *backend, void (*work)(void *data), void (*done)(void *data), void *data);
