/* ha/log/folder.h: the LogStore of the daemon: a data folder, libraft's own libuv backend, and streams to the peers. */
#pragma once
#include "ha/log/consensus.h"
#include "peer/peers.h"

typedef struct LogFolder LogFolder;

/* Creates and locks the folder, and checks its format and that it belongs to this member. Call it first: it needs no
 * loop. */
LogFolder *log_folder_open(const char *path, const Cluster *cluster, GError **error);
void log_folder_free(LogFolder *folder); /* After both loops have ended. */

/* Raft runs on `log_loop`, which has a thread of its own; `peers` run on another. Call it before either loop runs.
 * The store's handles close with the Consensus, which must be closed before `peers`. */
LogStore *log_folder_store(LogFolder *folder, uv_loop_t *log_loop, Peers *peers);
