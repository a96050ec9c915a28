/* config/guid_table.h: OpenSM's guid2lid and guid2mkey: on each line a port GUID and one or two numbers. */
#pragma once
#include <glib.h>
#include <stdint.h>

enum { GUID_TABLE_MAX_BYTES = 16 << 20 };

typedef struct {
    uint64_t guid, values[2];
} GuidRow;

/* GuidRows with `values` numbers up to `max`. These files are caches that a crash may have cut short, so a bad line is
 * left out, and `warnings` gets one sentence about all of those. */
GArray *guid_table_parse(const char *name, GBytes *text, unsigned values, uint64_t max, GPtrArray *warnings);
