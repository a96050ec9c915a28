/* sa/paths.h: PathRecord and MultiPathRecord. Each path is traced through the forwarding tables when it is asked for.
 */
#pragma once
#include "sa/query.h"

enum { SA_MAX_PATHS = 1 << 18 }; /* The pairs of LIDs that one query may examine. */

SaRead paths_read, multipaths_read;
/* Changes nothing, but makes the path queries among these quicker. At most TRACER_MAX_AHEAD. */
void paths_look_ahead(const Query *const *queries, unsigned count);
