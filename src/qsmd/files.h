/* qsmd/files.h: a member's files and flags, read at the start and again on request. These block. */
#pragma once
#include "api/policy/editor.h"

/* What a new cluster gets from these files and from OpenSM's cache. Damaged lines of that are only logged. */
GPtrArray *files_first_partitions(const PolicyFiles *files);
bool files_read_heritage(const PolicyFiles *files, const Options *options, Heritage *heritage, GError **error);
/* What qsmctl restore has left in the data folder, if anything. */
bool files_read_backup(const Options *options, Heritage *heritage, GError **error);

/* Reads the options again, and then the files that they name. NULL changes nothing. */
Options *files_reread(char **arguments, PolicyFiles *files, GError **error);
void files_log_warnings(const Options *options);
void files_log_local_changes(const Options *running, const Options *fresh); /* Those need a restart. */
bool files_have_local_changes(void);                                        /* As last logged. Any thread. */
