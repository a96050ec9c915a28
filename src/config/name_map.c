#include "config/name_map.h"

#include <string.h>

#include "config/number.h"
#include "config/scanner.h"

GHashTable *name_map_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
}

/* In quotes it may hold a '#', and whatever follows them is a comment. */
static char *read_name(Scanner *scanner)
{
    if (!scanner_accept(scanner, '"'))
        return scanner_field(scanner, true);
    const char *start = scanner->at;

    while (scanner->at < scanner->end && !strchr("\r\n", *scanner->at))
        scanner->at++;
    char *name = g_strndup(start, (size_t)(scanner->at - start));

    name[strcspn(name, "\"")] = '\0';
    return g_strstrip(name);
}

GHashTable *name_map_parse(const char *file, GBytes *text, GError **error)
{
    g_autoptr(GHashTable) names = name_map_new();
    Scanner scanner;

    if (!scanner_start(&scanner, file, text, error))
        return NULL;
    for (scanner_skip(&scanner, "\n"); scanner_peek(&scanner); scanner_skip(&scanner, "\n")) {
        const char *at = scanner.at;
        g_autofree char *number = scanner_field(&scanner, false);
        bool has_name = scanner_peek(&scanner) && scanner_peek(&scanner) != '\n';
        g_autofree char *name = read_name(&scanner);
        uint64_t guid = 0;

        if (!has_name || !number_parse(number, 10, 0, UINT64_MAX, &guid)) {
            scanner_fail(&scanner, at, "this is no GUID and name; write it as 0x0002c90300001234 \"leaf1\"");
            return NULL;
        }
        if (*name && !g_hash_table_contains(names, &guid))
            g_hash_table_insert(names, g_memdup2(&guid, sizeof guid), g_steal_pointer(&name));
    }
    return g_steal_pointer(&names);
}
