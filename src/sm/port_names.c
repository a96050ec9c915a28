#include "sm/port_names.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum { GUID_DIGITS = 16, MAX_EXAMPLES = 4 };

PortName port_name(const Port *port)
{
    PortName name = {.node_guid = port->node->info.guid, .number = port->number};

    g_strlcpy(name.description, port->node->description, sizeof name.description);
    return name;
}

char *port_name_text(const PortName *name)
{
    g_autofree char *description = text_printable(name->description);

    return name->number ? g_strdup_printf("0x%016" PRIx64 "/%u \"%s\"", name->node_guid, name->number, description)
                        : g_strdup_printf("0x%016" PRIx64 " \"%s\"", name->node_guid, description);
}

/* Decimal, hex after 0x, or a whole GUID as ibnetdiscover prints it, with or without its "S-". 0 if it is none. */
static uint64_t number_in(const char *name)
{
    const char *bare = name[0] && strchr("SHR", name[0]) && name[1] == '-' ? name + 2 : name;
    guint64 number = 0;

    if (g_ascii_strncasecmp(name, "0x", 2) == 0)
        g_ascii_string_to_unsigned(name + 2, 16, 0, UINT64_MAX, &number, NULL);
    else if (strlen(bare) == GUID_DIGITS)
        g_ascii_string_to_unsigned(bare, 16, 0, UINT64_MAX, &number, NULL);
    else
        g_ascii_string_to_unsigned(name, 10, 0, LID_UNICAST_LAST, &number, NULL);
    return number;
}

/* The name of the host in "node7 mlx5_0", or of the switch in "MF0;leaf3:MQM8700/U1". */
static bool has_short_name(const char *description, const char *name)
{
    const char *semicolon = strchr(description, ';'), *start = semicolon ? semicolon + 1 : description;
    size_t length = strcspn(start, semicolon ? ":" : " ");

    return length == strlen(name) && memcmp(start, name, length) == 0;
}

typedef struct {
    const Fabric *fabric;
    bool prefers_exact; /* A whole description outranks the start of another. */
    uint16_t lid;       /* The one that was named, or 0. */
} Search;

static GPtrArray *nodes_described(const Search *search, const char *name)
{
    g_autoptr(GPtrArray) exact = g_ptr_array_new(), loose = g_ptr_array_new();

    FOR_EACH_NODE (node, search->fabric) {
        char description[sizeof node->description];

        g_strlcpy(description, node->description, sizeof description);
        if (*name && g_str_equal(g_strstrip(description), name))
            g_ptr_array_add(exact, node);
        else if (*name && has_short_name(description, name))
            g_ptr_array_add(search->prefers_exact ? loose : exact, node);
    }
    return g_ptr_array_ref(exact->len ? exact : loose);
}

static void refuse_choice(const GPtrArray *nodes, const char *name, GError **error)
{
    g_autoptr(GString) examples = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(nodes->len, MAX_EXAMPLES); i++) {
        PortName choice = port_name(((Node *)nodes->pdata[i])->ports);
        g_autofree char *text = port_name_text(&choice);

        g_string_append_printf(examples, "%s%s", i ? ", " : "", text);
    }
    error_set(error, "\"%s\" fits %u nodes; use a GUID, such as %s", name, nodes->len, examples->str);
}

/* An end port, or a node's port 0, which only a switch really has. NULL with no error if nothing has that name. */
static Port *find_whole(Search *search, const char *name, GError **error)
{
    const Fabric *fabric = search->fabric;
    uint64_t number = number_in(name);

    if (fabric_port(fabric, number))
        return fabric_port(fabric, number);
    if (fabric_node(fabric, number))
        return fabric_node(fabric, number)->ports;
    if (number <= LID_UNICAST_LAST && fabric_port_by_lid(fabric, (uint16_t)number))
        return fabric_port_by_lid(fabric, search->lid = (uint16_t)number);
    g_autoptr(GPtrArray) nodes = nodes_described(search, name);

    if (nodes->len > 1)
        refuse_choice(nodes, name, error);
    return nodes->len == 1 ? ((Node *)nodes->pdata[0])->ports : NULL;
}

static Port *only_cabled_port(Node *node, const char *name, GError **error)
{
    Port *found = NULL;
    unsigned count = 0;

    FOR_EACH_PORT (port, node) {
        count += port->peer != NULL;
        found = found || !port->peer ? found : port;
    }
    if (count != 1)
        error_set(error, "\"%s\" has %u cabled ports; name one, as \"%s/%u\"", name, count, name,
                  found ? found->number : 1);
    return count == 1 ? found : NULL;
}

static Port *numbered_port(Node *node, const char *digits, GError **error)
{
    guint64 number = 0;

    if (g_ascii_string_to_unsigned(digits, 10, !node->sw, node->info.port_count, &number, NULL))
        return &node->ports[number];
    PortName name = port_name(node->ports);
    g_autofree char *text = port_name_text(&name);

    error_set(error, "%s has no port \"%s\"; use 1 to %u", text, digits, node->info.port_count);
    return NULL;
}

/* Descriptions have slashes of their own, so the whole name is tried first. */
static Port *find(Search *search, char *name, GError **error)
{
    Port *port = find_whole(search, name, error);
    char *slash = strrchr(name, '/');

    if (port)
        return port->number || port->node->sw ? port : only_cabled_port(port->node, name, error);
    if (*error || !slash)
        return NULL;
    g_autofree char *node_name = g_strchomp(g_strndup(name, (size_t)(slash - name)));

    port = find_whole(search, node_name, error);
    search->lid = 0;
    return port ? numbered_port(port->node, slash + 1, error) : NULL;
}

static Port *find_or_explain(Search *search, const char *name, GError **error)
{
    g_autofree char *stripped = g_strstrip(g_strdup(name));
    g_autoptr(GError) cause = NULL;
    Port *port = find(search, stripped, &cause);

    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    else if (!port)
        error_set(error, "nothing on the fabric is called \"%s\"; use a GUID, a LID or a node description, %s", name,
                  "with /PORT for a port");
    return port;
}

Port *port_find(const Fabric *fabric, const char *name, uint16_t *lid, GError **error)
{
    Search search = {fabric, .prefers_exact = true};
    Port *port = find_or_explain(&search, name, error);

    if (port && lid)
        *lid = search.lid ? search.lid : (port->node->sw ? port->node->ports : port)->lid;
    return port;
}

Port *port_find_unrivalled(const Fabric *fabric, const char *name, GError **error)
{
    return find_or_explain(&(Search){.fabric = fabric}, name, error);
}

bool port_name_fits(const char *name, const char *description)
{
    g_autofree char *word = g_strstrip(g_strdup(name)), *text = g_strstrip(g_strdup(description));
    char *slash = strrchr(word, '/');

    if (g_str_equal(text, word) || has_short_name(text, word))
        return true;
    if (!slash)
        return false;
    *slash = '\0';
    g_strchomp(word);
    return g_str_equal(text, word) || has_short_name(text, word);
}

bool port_name_parse(const char *text, PortName *name)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    guint64 number = 0;

    if (!parts[0] || (parts[1] && !g_ascii_string_to_unsigned(g_strstrip(parts[1]), 10, 0, UINT8_MAX, &number, NULL)))
        return false;
    *name = (PortName){.node_guid = number_in(g_strstrip(parts[0])), .number = (uint8_t)number};
    return name->node_guid != 0;
}
