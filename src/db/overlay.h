/* db/overlay.h: joins what a master did without a quorum to what is committed. */
#pragma once
#include "db/view.h"

/* `overlay` is `base` plus that master's changes. `committed` may have moved on from `base`, under other masters.
 * Each record goes by its kind's rule in db/kinds.c. A host that loses what the overlay granted it gets a lapse. */
DbView *db_overlay_merge(const DbView *committed, const DbView *base, const DbView *overlay);
