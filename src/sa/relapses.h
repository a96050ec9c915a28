/* sa/relapses.h: keeps a fault that comes and goes listed, so that no host can fill the log and the events by making it
 * do so. A fault that ends for the first time is gone at once. The Sa owns it. */
#pragma once
#include "model/report.h"

enum { RELAPSE_MS = 35000 }; /* One that returns within this time must then stay away for as long. */

typedef struct {
    GArray *recent;
} Relapses;

void relapses_init(Relapses *relapses);
void relapses_clear(Relapses *relapses);

/* Notes the report's faults, and adds those that have not stayed away for long enough. */
void relapses_follow(Relapses *relapses, int64_t now_ms, FabricReport *report);
bool relapses_are_watched(const Relapses *relapses); /* There has been a fault lately. */
