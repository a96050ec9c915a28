/* sm/preview.h: an observer's comparison of the fabric with what a takeover would make of it. */
#pragma once
#include "sm/sweep.h"

void preview_note(Sm *sm, FindingKind kind, const Port *port, const char *format, ...) G_GNUC_PRINTF(4, 5);
