/* ha/log/folder.h: the LogStore of the daemon: a data folder, and libraft's own libuv backend as its disk. */
#pragma once
#include "ha/log/consensus.h"
#include "peer/peers.h"

typedef struct LogFolder LogFolder;

/* Creates and locks the folder, and checks its format and that it belongs to this member. Call it first: it needs no
 * loop. */
LogFolder *log_folder_open(const char *path, const Cluster *cluster, GError **error);
void log_folder_free(LogFolder *folder); /* After both loops have ended. */

/* Raft runs on `log_loop`, which has a thread of its own. The store's handles close with the Consensus.
 * `peers` is not used: all of Raft's messages go through the `send` hook. */
LogStore *log_folder_store(LogFolder *folder, uv_loop_t *log_loop, Peers *peers);
