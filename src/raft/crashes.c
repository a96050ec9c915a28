#include "raft/crashes.h"

void crashes_load(Crashes *crashes, LogStore *store)
{
    LogMark found = store->load_mark(store);

    *crashes = (Crashes){store, found, found.index == found.crash_index ? found.index : 0};
    if (found.index == 0)
        return;
    crashes->mark = (LogMark){.crash_index = found.index};
    store->save_mark(store, &crashes->mark);
}

bool crashes_enter(Crashes *crashes, raft_index index)
{
    if (index == crashes->fatal_index)
        return false;
    crashes->mark.index = index;
    crashes->store->save_mark(crashes->store, &crashes->mark);
    return true;
}

void crashes_leave(Crashes *crashes, bool is_applied)
{
    if (is_applied && crashes->mark.index >= crashes->mark.crash_index)
        crashes->mark.crash_index = 0;
    crashes->mark.index = 0;
    crashes->store->save_mark(crashes->store, &crashes->mark);
}
