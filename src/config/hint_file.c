#include "config/hint_file.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "config/text_file.h"

enum { MAX_BYTES = 16 << 20 };

/* As in OpenSM, a GUID is a number as C writes it, and whatever follows a space or a # is a comment. */
static bool add_line(GHashTable *guids, char *line)
{
    char *end = NULL;

    if (!*g_strchug(line) || *line == '#')
        return true;
    uint64_t guid = g_ascii_strtoull(line, &end, 0);

    if (!g_ascii_isdigit(*line) || errno == ERANGE || (*end && *end != '#' && !g_ascii_isspace(*end)))
        return false;
    g_hash_table_add(guids, g_memdup2(&guid, sizeof guid));
    return true;
}

bool hint_file_read(RouteHints *hints, HintKind kind, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = text_file_read(path, MAX_BYTES, error);

    if (!bytes)
        return false;
    size_t size = 0;
    const char *text = g_bytes_get_data(bytes, &size);
    g_autoptr(GHashTable) guids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    size_t at = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; /* A byte order mark. */

    for (unsigned number = 1; at < size; number++) {
        const char *end = memchr(text + at, '\n', size - at);
        size_t length = end ? (size_t)(end - text) - at : size - at;
        g_autofree char *line = g_strndup(text + at, length);

        if (strlen(line) != length || !add_line(guids, line))
            return error_set(error, "%s:%u: this is not a GUID; write one on each line, as 0x0002c903007b78b0", path,
                             number);
        at += length + 1;
    }
    g_clear_pointer(&hints->guids[kind], g_hash_table_unref);
    hints->guids[kind] = g_steal_pointer(&guids);
    return true;
}
