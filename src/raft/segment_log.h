/* raft/segment_log.h: a log in libraft's own files, which 0.1.0 and 0.2.0 read and write. */
#pragma once
#include "raft/storage.h"

Storage *segment_log_open(const char *folder); /* An empty folder is an empty log. Loading rewrites files. */
bool segment_log_owns(const char *file_name);
