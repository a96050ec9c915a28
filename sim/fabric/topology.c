/* Reads the text that ibnetdiscover prints, and the shorter form of it that ibsim also takes. */
#include "base/error.h"
#include "base/text.h"
#include "fabric/assembly.h"
#include "fabric/hardware/limits.h"

enum { MAX_NODES = 65536 };

typedef struct {
    FabPort *port;
    char *peer_name;
    unsigned peer_number, line;
} Cable;

typedef struct {
    Fab *fab;
    GRegex *node_line, *port_line, *id_line, *rate;
    GArray *cables;
    FabNode *node;
    unsigned line;
    uint64_t next_guid[FAB_ROUTER + 1];
    uint64_t system_guid, port0_guid, vendor_id, device_id; /* For the next node; 0 if they were not given. */
} Reader;

static uint64_t number_at(const GMatchInfo *match, int group, unsigned base)
{
    g_autofree char *text = g_match_info_fetch(match, group);

    return text ? g_ascii_strtoull(text, NULL, base) : 0;
}

static void read_id(Reader *reader, const GMatchInfo *match)
{
    g_autofree char *key = g_match_info_fetch(match, 1);
    uint64_t value = number_at(match, 2, 0);

    if (g_str_equal(key, "vendid")) {
        reader->vendor_id = value;
    } else if (g_str_equal(key, "devid")) {
        reader->device_id = value;
    } else if (g_str_equal(key, "sysimgguid")) {
        reader->system_guid = value;
    } else if (g_str_equal(key, "switchguid")) {
        reader->next_guid[FAB_SWITCH] = value;
        reader->port0_guid = number_at(match, 3, 16);
    } else {
        reader->next_guid[g_str_equal(key, "rtguid") ? FAB_ROUTER : FAB_HCA] = value;
    }
}

static bool read_node(Reader *reader, const char *line, const GMatchInfo *match, GError **error)
{
    FabNodeType type = line[0] == 'S' ? FAB_SWITCH : line[0] == 'R' ? FAB_ROUTER : FAB_HCA;
    uint64_t port_count = number_at(match, 1, 10);
    g_autofree char *name = g_match_info_fetch(match, 2);
    g_autofree char *description = g_match_info_fetch(match, 3);

    if (port_count < 1 || port_count > MAX_PORTS)
        return error_set(error, "the number of ports is out of range; use 1 to %d", MAX_PORTS);
    if (fab_node_named(reader->fab, name))
        return error_set(error, "an earlier node has this name; give each its own");
    if (fab_node_count(reader->fab) == MAX_NODES)
        return error_set(error, "there are too many nodes; use at most %d", MAX_NODES);

    FabNode *node = fab_add_node(reader->fab, type, name, (unsigned)port_count, reader->next_guid[type]);
    reader->next_guid[type] += type == FAB_SWITCH ? 1 : port_count + 1;
    if (description && *description) {
        g_free(node->description);
        node->description = g_steal_pointer(&description);
    }
    if (reader->system_guid)
        node->system_guid = reader->system_guid;
    if (reader->port0_guid && type == FAB_SWITCH)
        node->ports[0].end->guid = reader->port0_guid;
    if (reader->vendor_id)
        node->vendor_id = reader->vendor_id & 0xFFFFFF;
    if (reader->device_id)
        node->device_id = reader->device_id & 0xFFFF;
    node->limits.ext_port_info = node->vendor_id == MELLANOX;
    node->limits.enhanced_port0 = strstr(line, "enhanced port 0") != NULL;
    reader->system_guid = reader->port0_guid = reader->vendor_id = reader->device_id = 0;
    reader->node = node;
    return true;
}

/* A rate such as 4xHDR limits the cable, and raises the node to at least that. */
static void read_rate(const Reader *reader, const char *line, FabPort *port)
{
    g_autoptr(GMatchInfo) match = NULL;
    FabLimits *limits = &port->node->limits;
    uint32_t speed = 0;

    if (!g_regex_match(reader->rate, strrchr(line, '"'), 0, &match))
        return;
    g_autofree char *name = g_match_info_fetch(match, 2);
    if (!fab_speed_parse(name, &speed))
        return;
    port->cable_speed = (uint8_t)speed;
    port->cable_width = (uint8_t)number_at(match, 1, 10);
    limits->speed = MAX(limits->speed, speed);
    limits->width = MAX(limits->width, port->cable_width);
}

static bool read_port(Reader *reader, const char *line, const GMatchInfo *match, GError **error)
{
    uint64_t number = number_at(match, 1, 10), guid = number_at(match, 2, 16), far = number_at(match, 4, 10);

    if (!reader->node || number < 1 || number > reader->node->port_count)
        return error_set(error, "this port belongs to no node; put it under a node that has so many ports");
    Cable cable = {&reader->node->ports[number], g_match_info_fetch(match, 3), (unsigned)MIN(far, 255), reader->line};
    if (guid && cable.port->end)
        cable.port->end->guid = guid;
    read_rate(reader, line, cable.port);
    g_array_append_val(reader->cables, cable);
    return true;
}

/* Other lines are passed over: captures hold comments, headings and the tool's own warnings. */
static bool read_line(Reader *reader, const char *line, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;

    if (line[0] == '[')
        return g_regex_match(reader->port_line, line, 0, &match)
                   ? read_port(reader, line, match, error)
                   : error_set(error, "this is not a cable; write [PORT] \"NODE\"[PORT]");
    if (g_regex_match(reader->node_line, line, 0, &match))
        return read_node(reader, line, match, error);
    g_clear_pointer(&match, g_match_info_unref);
    if (g_regex_match(reader->id_line, line, 0, &match))
        read_id(reader, match);
    return true;
}

static bool plug(const Reader *reader, const Cable *cable, GError **error)
{
    const FabNode *node = fab_node_named(reader->fab, cable->peer_name);
    FabPort *port = cable->port, *peer = node && cable->peer_number ? fab_port(node, cable->peer_number) : NULL;

    if (!node)
        return true; /* A node that did not answer when the capture was made. */
    if (!peer || peer == port)
        return error_set(error, "the far end is not another port of that node; correct its number");
    if ((port->peer && port->peer != peer) || (peer->peer && peer->peer != port))
        return error_set(error, "one end of this cable has another; remove one of them");
    port->peer = peer;
    peer->peer = port;
    return true;
}

static void name_hosts(Fab *fab)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    unsigned next = 1;

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        FabNode *node = fab_node_at(fab, i);

        if (fab_node_is_host(node))
            g_ptr_array_add(hosts, node);
    }
    for (unsigned i = 0; i < hosts->len; i++) {
        unsigned sm = i == 0 ? 1 : i == hosts->len / 2 ? 2 : i == hosts->len - 1 ? 3 : 0;
        g_autofree char *name = sm ? g_strdup_printf("sm%u", sm) : g_strdup_printf("h%u", next++);

        fab_add_node_name(hosts->pdata[i], name);
    }
}

static bool read_all(Reader *reader, const char *text, GError **error)
{
    for (const char *start = text, *end = text; *end; start = end + 1) {
        for (end = start; *end && *end != '\n';)
            end++;
        g_autofree char *raw = g_strndup(start, (size_t)(end - start));
        g_autofree char *line = text_printable(g_strstrip(g_strdelimit(raw, "\t\r", ' ')));

        reader->line++;
        if (!read_line(reader, line, error))
            return false;
    }
    for (unsigned i = 0; i < reader->cables->len; i++) {
        const Cable *cable = &g_array_index(reader->cables, Cable, i);

        reader->line = cable->line;
        if (!plug(reader, cable, error))
            return false;
    }
    if (!fab_node_named(reader->fab, "sm1"))
        name_hosts(reader->fab);
    return fab_power_on(reader->fab, error);
}

static void cable_clear(void *cable)
{
    g_free(((Cable *)cable)->peer_name);
}

Fab *fab_new_from_text(const char *text, const char *source, uint32_t seed, GError **error)
{
    g_autoptr(Fab) fab = fab_new_empty(seed);
    g_autoptr(GRegex) node_line =
        g_regex_new("^(?:Switch|Ca|Hca|Rt) +(\\d+) +\"([^\"]+)\"(?: *# *\"(.*)\")?", 0, 0, NULL);
    g_autoptr(GRegex) port_line = g_regex_new(
        "^\\[(\\d+)\\](?:\\[ext \\d+\\])?(?:\\(([[:xdigit:]]+)\\))? *\"([^\"]+)\" *\\[(\\d+)\\]", 0, 0, NULL);
    g_autoptr(GRegex) id_line = g_regex_new(
        "^(vendid|devid|sysimgguid|switchguid|caguid|hcaguids|rtguid) *= *(\\w+)(?:\\((\\w+)\\))?", 0, 0, NULL);
    g_autoptr(GRegex) rate = g_regex_new(" (1|2|4|8|12)x(\\w+)", 0, 0, NULL);
    g_autoptr(GArray) cables = g_array_new(false, false, sizeof(Cable));
    Reader reader = {fab, node_line, port_line, id_line, rate, cables, .next_guid = {0, 0x100000, 0x200000, 0x300000}};

    g_array_set_clear_func(cables, cable_clear);
    if (!read_all(&reader, text, error)) {
        g_prefix_error(error, "%s:%u: ", source, reader.line);
        return NULL;
    }
    return g_steal_pointer(&fab);
}
