#include "db/format.h"

#include "base/message.h"
#include "proto/mastership.pb-c.h"

unsigned db_format(const DbView *view)
{
    scoped_message Pb__Mastership *record = db_get_message(view, DB_KEY(DB_MASTERSHIP, 0), &pb__mastership__descriptor);

    return record ? MAX(record->format, 1) : CLUSTER_FORMAT;
}

bool db_format_differs(const DbView *before, const DbView *after)
{
    const DbKey *key = DB_KEY(DB_MASTERSHIP, 0);

    return before && db_get(before, key) != db_get(after, key) && db_format(before) != db_format(after);
}
