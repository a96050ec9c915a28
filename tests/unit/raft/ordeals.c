#include "unit/raft/ordeals.h"

#include <errno.h>

const Ordeal ordeals[ORDEALS] = {
    {"a kill", .fault.kind = FAULT_KILL},
    {"a loss of power", .fault.kind = FAULT_KILL, .loses_power = true},
    {"one EIO", .fault = {FAULT_ONCE, .number = EIO}},
    {"one ENOSPC", .fault = {FAULT_ONCE, .number = ENOSPC}},
    {"EIO for that kind of call", .fault = {FAULT_FOR_GOOD, .number = EIO}},
    {"EIO for all calls", .fault = {FAULT_FOR_GOOD, .number = EIO, .calls = CALLS_ALL}},
    {"a full disk", .fault = {FAULT_FOR_GOOD, .number = ENOSPC, .calls = CALLS_THAT_NEED_ROOM}},
    {"a stall", .fault.kind = FAULT_STALL},
};

void ordeal_begin(const Ordeal *ordeal, FileSystem *files, uint64_t calls_from_now)
{
    FileFault fault = ordeal->fault;

    fault.call = files_calls(files) + calls_from_now;
    files_set_fault(files, fault);
}

uint32_t ordeal_runs(uint32_t usual)
{
    const char *text = g_getenv("QSM_RUNS");

    return text ? (uint32_t)g_ascii_strtoull(text, NULL, 0) : usual;
}
