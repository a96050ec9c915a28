#include "db/ancestry.h"

#include <string.h>
#include <sys/random.h>

#include "base/message.h"
#include "proto/mastership.pb-c.h"

Ancestry db_ancestry_get(const DbView *view)
{
    scoped_message Pb__Mastership *record = db_get_message(view, DB_KEY(DB_MASTERSHIP, 0), &pb__mastership__descriptor);
    Ancestry ancestry = {.has_key = record && record->ancestry_key.len == ANCESTRY_KEY_BYTES,
                         .restored_s = record ? record->restored_s : 0};

    if (ancestry.has_key)
        memcpy(ancestry.key, record->ancestry_key.data, sizeof ancestry.key);
    return ancestry;
}

Ancestry ancestry_after_restore(const DbView *backup, int64_t unix_s)
{
    Ancestry ancestry = db_ancestry_get(backup);

    ancestry.restored_s = (uint32_t)MAX(ancestry.restored_s + 1, unix_s);
    return ancestry;
}

void ancestry_make_key(Ancestry *ancestry)
{
    ancestry->has_key = getrandom(ancestry->key, sizeof ancestry->key, GRND_NONBLOCK) == sizeof ancestry->key;
}
