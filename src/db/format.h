/* db/format.h: the format of the cluster's records and messages. A build that adds a kind of record, or that would set
 * something differently on a running fabric, raises it. It does either only once the cluster has been finalized. */
#pragma once
#include "db/view.h"

enum {
    FORMAT_WITH_MEMBERS = 2,   /* The list of members can change. */
    FORMAT_WITH_HOST_CARE = 3, /* Hosts are told what the SA forgets, and get the default key back at index 0. */
    CLUSTER_FORMAT = 3,
};

unsigned db_format(const DbView *view); /* CLUSTER_FORMAT until the first master is on record. */
bool db_format_differs(const DbView *before, const DbView *after); /* `before` may be NULL. */
