/* raft/sqlite_log.h: a log in SQLite, in which each change is one transaction with one sync. */
#pragma once
#include "raft/storage.h"

/* `folder` exists, and nothing else writes there. Each of these blocks. */
Storage *sqlite_log_create(const char *folder, GError **error);
Storage *sqlite_log_open(const char *folder, GError **error);
bool sqlite_log_read(const char *folder, LogContents *contents, GError **error); /* It writes nothing. */
bool sqlite_log_owns(const char *file_name);
