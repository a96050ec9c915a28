#include "config/hint_file.h"

#include <errno.h>

#include "config/scanner.h"
#include "config/text_file.h"

enum { MAX_BYTES = 16 << 20 };

/* As in OpenSM, a GUID is a number as C writes it, and whatever follows a space or a # is a comment. */
static bool add_line(GHashTable *guids, Scanner *scanner)
{
    const char *at = scanner->at;
    g_autofree char *word = scanner_field(scanner, false);
    char *end = NULL;

    errno = 0;
    uint64_t guid = g_ascii_strtoull(word, &end, 0);

    if (!g_ascii_isdigit(*word) || errno == ERANGE || *end)
        return scanner_fail(scanner, at, "this is not a GUID; write one on each line, as 0x0002c903007b78b0");
    g_hash_table_add(guids, g_memdup2(&guid, sizeof guid));
    g_free(scanner_field(scanner, true));
    return true;
}

bool hint_file_read(RouteHints *hints, HintKind kind, const char *path, GError **error)
{
    g_autoptr(GBytes) text = text_file_read(path, MAX_BYTES, error);
    g_autoptr(GHashTable) guids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    Scanner scanner;

    if (!text || !scanner_start(&scanner, path, text, error))
        return false;
    for (scanner_skip(&scanner, "\n"); scanner_peek(&scanner); scanner_skip(&scanner, "\n"))
        if (!add_line(guids, &scanner))
            return false;
    g_clear_pointer(&hints->guids[kind], g_hash_table_unref);
    hints->guids[kind] = g_steal_pointer(&guids);
    return true;
}
