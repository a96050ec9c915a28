/* api/cluster/stored_log.h: the database in a member's data folder, read by another process. The folder is left as it
 * is. These block, and silence the log meanwhile, so no other thread may run. */
#pragma once
#include "db/view.h"

/* Of a member that is not running. With every entry of its log, even one whose commit it never heard of. */
DbView *stored_log_read(const char *data_dir, GError **error);
/* Whether this build can read the snapshot and every entry. The member may be running. */
bool stored_log_check(const char *data_dir, GError **error);
