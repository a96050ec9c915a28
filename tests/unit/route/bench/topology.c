#include "topology.h"

#include <string.h>

static uint8_t number_after(const char *line, char mark)
{
    return (uint8_t)g_ascii_strtoull(strchr(line, mark) + 1, NULL, 10);
}

static char *quoted_name(const char *line)
{
    const char *first = strchr(line, '"') + 1;

    return g_strndup(first, strcspn(first, "\""));
}

static void add_end(GArray *ends, uint32_t at, uint8_t port, bool is_host)
{
    g_array_append_val(ends,
                       ((RouteEnd){.at = at, .port = port, .lid = (uint16_t)(ends->len + 1), .is_host = is_host}));
}

RouteGraph topology_read(char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(RouteEnd));
    RouteGraph graph = {0};
    RouteSwitch *node = NULL;

    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "Switch\t"))
            g_hash_table_insert(numbers, quoted_name(*line), GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));
    graph.switches = g_new0(RouteSwitch, g_hash_table_size(numbers) + 1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "Switch\t")) {
            node = &graph.switches[graph.switch_count];
            *node = (RouteSwitch){.guid = graph.switch_count + 1, .port_count = number_after(*line, '\t')};
            node->links = g_new0(RouteLink, node->port_count + 1U);
            for (unsigned port = 0; port <= node->port_count; port++)
                node->links[port].peer = ROUTE_NO_SWITCH;
            add_end(ends, graph.switch_count++, 0, false);
        } else if (**line != '[') {
            node = NULL;
        } else if (node) {
            g_autofree char *name = quoted_name(*line);
            uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));
            uint8_t port = number_after(*line, '[');

            if (number)
                node->links[port] = (RouteLink){.peer = number - 1, .peer_port = number_after(*line + 1, '[')};
            else
                add_end(ends, graph.switch_count - 1, port, !g_str_has_prefix(name, "an"));
        }
    }
    graph.end_count = ends->len;
    graph.ends = (RouteEnd *)g_array_free(ends, FALSE);
    return graph;
}
