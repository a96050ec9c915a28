/* db/overlay.h: joins what a master did without a quorum to what is committed. */
#pragma once
#include "db/view.h"

/* `overlay` is `base` plus that master's changes. `committed` may have moved on from `base`, under other masters.
 * What describes the devices is the overlay's, since its master wrote them last. LIDs and the SA's records of both are
 * kept, the overlay's where they collide. The policy is the committed one, if there is any.
 * The mastership and the members always are. */
DbView *db_overlay_merge(const DbView *committed, const DbView *base, const DbView *overlay);
