#include "raft/tail.h"

void tail_append(Tail *tail, raft_index first, const struct raft_entry entries[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (entries[i].type != RAFT_COMMAND)
            continue;
        TailEntry *copy = g_new(TailEntry, 1);
        *copy = (TailEntry){first + i, g_bytes_new(entries[i].buf.base, entries[i].buf.len)};
        g_queue_push_tail(&tail->entries, copy);
    }
}

static void entry_free(TailEntry *copy)
{
    g_bytes_unref(copy->entry);
    g_free(copy);
}

void tail_drop_from(Tail *tail, raft_index index)
{
    for (const TailEntry *newest; (newest = g_queue_peek_tail(&tail->entries)) && newest->index >= index;)
        entry_free(g_queue_pop_tail(&tail->entries));
}

void tail_drop_through(Tail *tail, raft_index index)
{
    for (const TailEntry *oldest; (oldest = g_queue_peek_head(&tail->entries)) && oldest->index <= index;)
        entry_free(g_queue_pop_head(&tail->entries));
}
