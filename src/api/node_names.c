#include "api/node_names.h"

#include <stdint.h>

#include "base/error.h"
#include "config/number.h"
#include "config/text_file.h"

static GHashTable *names_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
}

static bool add_line(GHashTable *names, char *line)
{
    char *name = line + strcspn(line, " \t");
    uint64_t guid = 0;

    if (!*line || *line == '#')
        return true;
    if (!*name)
        return false;
    *name++ = '\0';
    bool is_quoted = *g_strchug(name) == '"';

    name += is_quoted;
    name[strcspn(name, is_quoted ? "\"" : "#")] = '\0';
    if (!number_parse(line, 10, 0, UINT64_MAX, &guid))
        return false;
    if (*g_strstrip(name) && !g_hash_table_contains(names, &guid))
        g_hash_table_insert(names, g_memdup2(&guid, sizeof guid), g_strdup(name));
    return true;
}

GHashTable *node_names_parse(const char *file, GBytes *text, GError **error)
{
    g_autoptr(GHashTable) names = names_new();
    size_t size = 0;
    const char *bytes = g_bytes_get_data(text, &size);

    for (size_t at = 0, number = 1; at < size; number++) {
        const char *end = memchr(bytes + at, '\n', size - at);
        size_t length = end ? (size_t)(end - bytes) - at : size - at;
        g_autofree char *line = g_strndup(bytes + at, length);

        if (!add_line(names, g_strstrip(line))) {
            error_set(error, "%s:%zu: this is no GUID and name; write it as 0x0002c90300001234 \"leaf1\"", file,
                      number);
            return NULL;
        }
        at += length + 1;
    }
    return g_steal_pointer(&names);
}

GHashTable *node_names_of_host(GError **error)
{
    static const char *const paths[] = {"/etc/infiniband-diags/ib-node-name-map", "/etc/rdma/ib-node-name-map",
                                        "/etc/opensm/ib-node-name-map"};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (text_file_is_absent(paths[i]))
            continue;
        g_autoptr(GBytes) text = text_file_read(paths[i], NODE_NAMES_MAX_BYTES, error);
        GHashTable *names = text ? node_names_parse(paths[i], text, error) : NULL;

        return names ? names : names_new();
    }
    return names_new();
}
