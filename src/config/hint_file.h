/* config/hint_file.h: OpenSM's lists of GUIDs, one on each line. For any thread. It blocks. */
#pragma once
#include "model/route_hints.h"

/* Replaces the GUIDs of one kind. */
bool hint_file_read(RouteHints *hints, HintKind kind, const char *path, GError **error);
