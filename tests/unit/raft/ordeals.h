/* ordeals.h: what can happen at one system call. */
#pragma once
#include "world/files.h"

typedef struct {
    const char *name;
    FileFault fault;
    bool loses_power;
} Ordeal;

enum { ORDEALS = 8 };
extern const Ordeal ordeals[ORDEALS];

void ordeal_begin(const Ordeal *ordeal, FileSystem *files, uint64_t calls_from_now);
uint32_t ordeal_runs(uint32_t usual); /* Or QSM_RUNS. */
