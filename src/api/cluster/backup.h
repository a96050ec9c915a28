/* api/cluster/backup.h: the database as one checksummed file, and a new cluster made from it. No state; any thread. */
#pragma once
#include "db/view.h"

#define BACKUP_SEED "restore" /* In a data folder: the backup that a new cluster starts from. */

enum { BACKUP_MAX_BYTES = 64 << 20 };

GBytes *backup_encode(const DbView *view);
/* `name` is for the error. */
DbView *backup_decode(const char *name, GBytes *file, GError **error);
/* Puts in all but what was true only of the old members. */
void backup_restore(DbBatch *batch, const DbView *backup);
