/* qsmd/observer.h: qsmd --observe. It has no log, no peers, no socket and no role: only a sweep that sends Gets. */
#pragma once
#include "config/options.h"

/* Prints a report, and unless it runs once, another whenever a later look finds something else. */
bool observer_run(const Options *options, GError **error);
