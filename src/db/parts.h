/* db/parts.h: the difference between two views, as compressed parts that each fit a log entry. */
#pragma once
#include "db/view.h"

enum { DB_PART_BYTES = 1 << 20 }; /* Before compression. Only a single larger record makes a part larger. */

/* Of GBytes, and never empty. `before` may be NULL. Every record must have passed db_batch_fits(). */
GPtrArray *db_parts_encode(const DbView *before, const DbView *after);

typedef struct DbPart DbPart;
DbPart *db_part_decode(const uint8_t *part, size_t size); /* NULL if it is no part. */
void db_part_free(DbPart *part);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbPart, db_part_free)
void db_part_put(const DbPart *part, DbView *view);
/* All three. False, and no change, if it is no part. */
bool db_part_apply(DbView *view, const uint8_t *part, size_t size);
