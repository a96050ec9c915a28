/* db/scrub.h: checks that a view's records still add up to its digest. A record that memory has changed leaves the
 * digest as it was, so comparing digests cannot find it. */
#pragma once
#include "db/view.h"

typedef struct {
    DbView *view; /* NULL between passes. */
    DbKey next;
    uint64_t sum;
} DbScrub;

typedef enum { SCRUB_UNFINISHED, SCRUB_PASSED, SCRUB_FAILED } ScrubResult;

/* Does about a quarter of a millisecond's work. If no pass is under way, it begins one on `view`. */
ScrubResult db_scrub_step(DbScrub *scrub, DbView *view);
void db_scrub_clear(DbScrub *scrub);
bool db_scrub_whole(DbView *view); /* True if it passes. */
