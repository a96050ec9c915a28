/* model/route_hints.h: what OpenSM's root, compute-node and I/O GUID files say. Any thread may read it. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { HINT_ROOT, HINT_COMPUTE, HINT_IO, HINT_KINDS } HintKind;

typedef struct {
    GHashTable *guids[HINT_KINDS]; /* Sets of node and port GUIDs that never change. NULL without a file. */
} RouteHints;

static inline bool route_hints_have(const RouteHints *hints, HintKind kind, uint64_t guid)
{
    return hints->guids[kind] && g_hash_table_contains(hints->guids[kind], &guid);
}

static inline void route_hints_clear(RouteHints *hints)
{
    for (unsigned kind = 0; kind < HINT_KINDS; kind++)
        g_clear_pointer(&hints->guids[kind], g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RouteHints, route_hints_clear)
