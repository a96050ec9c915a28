#include "db/scrub.h"

enum {
    STEP_BYTES = 2 << 20,
    RECORD_BYTES = 1024, /* Reaching a record takes as long as hashing so much. */
};

typedef struct {
    DbScrub *scrub;
    size_t bytes;
} Step;

static bool add_record(const DbKey *key, GBytes *value, void *user)
{
    Step *step = user;

    if (step->bytes >= STEP_BYTES) {
        step->scrub->next = *key;
        return false;
    }
    step->scrub->sum += db_record_hash(key, value);
    step->bytes += RECORD_BYTES + g_bytes_get_size(value);
    return true;
}

ScrubResult db_scrub_step(DbScrub *scrub, DbView *view)
{
    if (!scrub->view)
        *scrub = (DbScrub){.view = db_view_ref(view)};
    DbKey first = scrub->next;

    if (!db_tree_walk(scrub->view->records, &first, add_record, &(Step){.scrub = scrub}))
        return SCRUB_UNFINISHED;
    bool adds_up = scrub->sum == scrub->view->digest;

    db_scrub_clear(scrub);
    return adds_up ? SCRUB_PASSED : SCRUB_FAILED;
}

void db_scrub_clear(DbScrub *scrub)
{
    g_clear_pointer(&scrub->view, db_view_unref);
}

bool db_scrub_whole(DbView *view)
{
    DbScrub scrub = {0};
    ScrubResult result = SCRUB_UNFINISHED;

    while (result == SCRUB_UNFINISHED)
        result = db_scrub_step(&scrub, view);
    return result == SCRUB_PASSED;
}
