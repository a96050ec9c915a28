/* raft/folder.h: the LogStore of the daemon: a data folder, and libuv's workers. */
#pragma once
#include "raft/consensus.h"
#include <uv.h>

typedef struct LogFolder LogFolder;

/* The domain of the error for the folder of a member that was removed. Trying again is useless. */
#define LOG_FOLDER_REMOVED (log_folder_removed_quark())
GQuark log_folder_removed_quark(void);

/* Creates and locks the folder, and checks its format and that it belongs to this member. Call it first: it needs no
 * loop. `cluster` is from the options, or NULL to read any member's folder. A folder that cannot be written or
 * created is not refused: the log stops, and names the fault. One that exists and cannot be read is. */
LogFolder *log_folder_open(const char *path, const Cluster *cluster, GError **error);
/* The same checks, of a folder that exists and may be in use. It changes nothing. */
bool log_folder_check(const char *path, const Cluster *cluster, GError **error);
const Cluster *log_folder_cluster(const LogFolder *folder); /* To run with. */
bool log_folder_is_empty(const char *path);                 /* Or missing, or a new file system. */
void log_folder_free(LogFolder *folder);                    /* After both loops have ended. */

/* Raft runs on `log_loop`, which has a thread of its own. The store's handles close with the Consensus. */
LogStore *log_folder_store(LogFolder *folder, uv_loop_t *log_loop);
