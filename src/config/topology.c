#include "config/topology.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "config/scanner.h"
#include "mad/node_info.h"

enum { MAX_NODE_PORTS = 254, MAX_LMC = 7, MAX_LINE_BYTES = 4096 };
enum { FIRST_HOST_GUID = 0x100000, FIRST_SWITCH_GUID = 0x200000 }; /* As ibsim numbers nodes that have none. */

typedef enum { LINE_CABLE, LINE_NODE, LINE_GUID, LINE_OTHER, ID_GUID, OWN_LID, RATE, IBSIM_OPTION, PATTERNS } Pattern;

#define PORT_PATTERN "\\[\\s*(\\d+)\\s*\\](?:\\[ext \\d+\\])?\\s*(?:\\((?:0x)?([0-9a-f]{1,16})\\))?\\s*"

static const char *const patterns[PATTERNS] = {
    [LINE_CABLE] = "^" PORT_PATTERN "\"([^\"]+)\"\\s*" PORT_PATTERN "([^#\"\\[]*)(?:#(.*))?$",
    [LINE_NODE] = "^(Switch|Ca|Hca|Rt)\\s+(\\d+)\\s+\"([^\"]+)\"\\s*(?:#\\s*(?:\"(.*)\")?(.*))?$",
    [LINE_GUID] = "^(switch|h?ca|rt|router)guids?\\s*=?\\s*(?:0x)?([0-9a-f]{1,16})\\b",
    /* What says nothing of the wiring: other facts, ibsim's commands, headings, and warnings from standard error. */
    [LINE_OTHER] = ("^(?:$|#|(?:vendid|devid|sysimgguid|width|speed|extspeed|module|pdebug|do|Chassis|Non-Chassis|"
                    "Hostname|ibwarn|iberror)\\b|\\S+\\.c:\\d+)"),
    [ID_GUID] = "^[SHR]-([0-9a-f]{16})$",
    [OWN_LID] = "^[^\"]*\\blid\\s+(\\d+)\\s+lmc\\s+(\\d+)",
    [RATE] = "\\b(1|2|4|8|12)x([A-Z]DR(?:10)?)\\b[^\"]*$",
    [IBSIM_OPTION] = "\\b([wse])\\s*=\\s*(\\w+)",
};

/* One end's line. The far node may come later in the file. */
typedef struct {
    const char *at, *far_id;
    Port *near;
    uint64_t far_number, far_guid;
    uint32_t printed_mbps, ibsim_mbps;
} Cable;

typedef struct {
    Scanner scanner;
    GRegex *regexes[PATTERNS];
    Fabric *fabric;
    GHashTable *nodes_by_id;
    GStringChunk *ids;
    GArray *cables;
    Node *node; /* Whose cables follow. */
    uint64_t next_host_guid, next_switch_guid;
    size_t port_count;
    bool has_printed_rates;
} Reader;

/* The pattern's groups, or NULL. */
static char **match(const Reader *reader, Pattern pattern, const char *text)
{
    enum { GROUPS = 8 };
    g_autoptr(GMatchInfo) info = NULL;

    if (!g_regex_match(reader->regexes[pattern], text, 0, &info))
        return NULL;
    char **groups = g_new0(char *, GROUPS + 1);

    for (int i = 0; i < GROUPS; i++)
        groups[i] = i < g_match_info_get_match_count(info) ? g_match_info_fetch(info, i) : g_strdup("");
    return groups;
}

static uint64_t decimal(const char *digits)
{
    return g_ascii_strtoull(digits, NULL, 10);
}

static uint64_t hex(const char *digits)
{
    return g_ascii_strtoull(digits, NULL, 16);
}

static void take_lid(const Reader *reader, Port *port, const char *comment)
{
    g_auto(GStrv) groups = match(reader, OWN_LID, comment);
    uint64_t lid = groups ? decimal(groups[1]) : 0, lmc = groups ? decimal(groups[2]) : 0;

    if (!lid || lid > LID_UNICAST_LAST || lmc > MAX_LMC || lid % (1U << lmc))
        return;
    for (uint64_t each = lid; each < lid + (1U << lmc); each++)
        if (fabric_port_by_lid(reader->fabric, (uint16_t)each))
            return;
    fabric_set_lid(reader->fabric, port, (uint16_t)lid, (uint8_t)lmc);
}

static uint32_t printed_rate(const Reader *reader, const char *comment)
{
    /* For each lane. PortInfo shows FDR10 as QDR, so the daemon routes it as that. */
    static const struct {
        const char *name;
        uint32_t mbps;
    } speeds[] = {{"SDR", 2500},  {"DDR", 5000},  {"QDR", 10000},  {"FDR10", 10000}, {"FDR", 14000},
                  {"EDR", 25000}, {"HDR", 50000}, {"NDR", 100000}, {"XDR", 200000}};
    g_auto(GStrv) groups = match(reader, RATE, comment);

    for (size_t i = 0; groups && i < G_N_ELEMENTS(speeds); i++)
        if (g_ascii_strcasecmp(groups[2], speeds[i].name) == 0)
            return (uint32_t)decimal(groups[1]) * speeds[i].mbps;
    return 0;
}

/* ibsim's w=, s= and e= are PortInfo's masks of what is enabled. A link runs at the best, and by default at 4x SDR. */
static uint32_t ibsim_rate(const Reader *reader, const char *options)
{
    enum { BITS = 5 };
    static const uint32_t values[][BITS] = {{1, 4, 8, 12, 2}, {2500, 5000, 10000}, {14000, 25000, 50000, 100000}};
    static const char letters[] = "wse";
    uint32_t best[] = {4, 2500, 0};
    g_autoptr(GMatchInfo) info = NULL;

    for (g_regex_match(reader->regexes[IBSIM_OPTION], options, 0, &info); g_match_info_matches(info);
         g_match_info_next(info, NULL)) {
        g_auto(GStrv) groups = g_match_info_fetch_all(info);
        ptrdiff_t kind = strchr(letters, g_ascii_tolower(groups[1][0])) - letters;
        uint64_t mask = g_ascii_strtoull(groups[2], NULL, 0);

        best[kind] = 0;
        for (unsigned bit = 0; bit < BITS; bit++)
            best[kind] = MAX(best[kind], mask >> bit & 1 ? values[kind][bit] : 0);
    }
    return best[0] * MAX(best[1], best[2]);
}

static uint64_t choose_guid(Reader *reader, NodeType type, const char *id, uint64_t port_count)
{
    g_auto(GStrv) groups = match(reader, ID_GUID, id);
    uint64_t *next = type == NODE_SWITCH ? &reader->next_switch_guid : &reader->next_host_guid;
    uint64_t guid = groups ? hex(groups[1]) : *next;

    *next += type == NODE_SWITCH ? 1 : port_count + 1;
    return guid;
}

static bool take_node(Reader *reader, const char *at, char **groups)
{
    char letter = g_ascii_tolower(groups[1][0]);
    NodeType type = letter == 's' ? NODE_SWITCH : letter == 'r' ? NODE_ROUTER : NODE_CA;
    const char *id = groups[3];
    uint64_t port_count = decimal(groups[2]), guid = choose_guid(reader, type, id, port_count);

    if (port_count < 1 || port_count > MAX_NODE_PORTS)
        return scanner_fail(&reader->scanner, at, "a node cannot have %s ports; use 1 to %d", groups[2],
                            MAX_NODE_PORTS);
    if (g_hash_table_contains(reader->nodes_by_id, id))
        return scanner_fail(&reader->scanner, at, "\"%s\" is described twice; keep one capture in the file", id);
    if (!guid || fabric_node(reader->fabric, guid))
        return scanner_fail(&reader->scanner, at, "the GUID 0x%016" PRIx64 " is 0 or taken; give \"%s\" its own", guid,
                            id);
    reader->port_count += port_count;
    if (reader->port_count > TOPOLOGY_MAX_PORTS ||
        (type == NODE_SWITCH && reader->fabric->switches->len == TOPOLOGY_MAX_SWITCHES))
        return scanner_fail(&reader->scanner, at, "more than %d switches or %d ports; plan one subnet at a time",
                            TOPOLOGY_MAX_SWITCHES, TOPOLOGY_MAX_PORTS);
    SmpData info = node_info_make(type, guid, (uint8_t)port_count);
    Node *node = reader->node = fabric_add_node(reader->fabric, &info);

    g_strlcpy(node->description, *groups[4] ? groups[4] : id, sizeof node->description);
    g_hash_table_insert(reader->nodes_by_id, g_string_chunk_insert(reader->ids, id), node);
    if (node->sw) {
        fabric_set_guid(reader->fabric, node->ports, guid);
        take_lid(reader, node->ports, groups[5]);
    }
    return true;
}

static Port *port_of(const Reader *reader, const char *at, Node *node, uint64_t number)
{
    if (number >= 1 && number <= node->info.port_count)
        return &node->ports[number];
    scanner_fail(&reader->scanner, at, "\"%s\" has no port %" PRIu64 "; use 1 to %u, or correct its count of ports",
                 node->description, number, node->info.port_count);
    return NULL;
}

static void name_end_port(const Reader *reader, Port *port, uint64_t guid)
{
    if (!port->node->sw && !port->guid)
        fabric_set_guid(reader->fabric, port, guid ? guid : MAX(port->node->info.guid + port->number, 1));
}

static bool take_cable(Reader *reader, const char *at, char **groups)
{
    if (!reader->node)
        return scanner_fail(&reader->scanner, at, "a cable comes before any node; put a line such as %s above it",
                            "Switch 36 \"NAME\"");
    Cable cable = {.at = at,
                   .near = port_of(reader, at, reader->node, decimal(groups[1])),
                   .far_id = g_string_chunk_insert_const(reader->ids, groups[3]),
                   .far_number = decimal(groups[4]),
                   .far_guid = hex(groups[5]),
                   .ibsim_mbps = ibsim_rate(reader, groups[6]),
                   .printed_mbps = printed_rate(reader, groups[7])};

    if (!cable.near)
        return false;
    name_end_port(reader, cable.near, hex(groups[2]));
    if (cable.near->guid && !cable.near->lid)
        take_lid(reader, cable.near, groups[7]);
    reader->has_printed_rates |= cable.printed_mbps != 0;
    g_array_append_val(reader->cables, cable);
    return true;
}

static bool take_guid(Reader *reader, const char *at G_GNUC_UNUSED, char **groups)
{
    *(g_ascii_tolower(groups[1][0]) == 's' ? &reader->next_switch_guid : &reader->next_host_guid) = hex(groups[2]);
    return true;
}

static bool take_line(Reader *reader, const char *at, size_t size)
{
    static bool (*const takers[])(Reader *, const char *, char **) = {
        [LINE_CABLE] = take_cable, [LINE_NODE] = take_node, [LINE_GUID] = take_guid, [LINE_OTHER] = NULL};

    if (size > MAX_LINE_BYTES)
        return scanner_fail(&reader->scanner, at, "the line has over %d bytes; give the output of ibnetdiscover",
                            MAX_LINE_BYTES);
    g_autoptr(GString) copy = g_string_new_len(at, (gssize)size);

    g_string_replace(copy, "\u00a0", " ", 0);
    const char *line = g_strstrip(copy->str);

    for (Pattern pattern = 0; pattern <= LINE_OTHER; pattern++) {
        g_auto(GStrv) groups = match(reader, pattern, line);

        if (groups)
            return !takers[pattern] || takers[pattern](reader, at, groups);
    }
    if (g_str_has_prefix(line, "include"))
        return scanner_fail(&reader->scanner, at, "include is not followed; put that file's text here");
    /* Anything may stand above the first node, such as errors or the command that was typed. */
    return !reader->node ||
           scanner_fail(&reader->scanner, at, "\"%.60s\" is neither a node nor a cable; write %s or %s, or remove it",
                        line, "Switch 36 \"NAME\"", "[1] \"FAR NODE\"[2]");
}

static bool take_lines(Reader *reader)
{
    const char *end = reader->scanner.end;

    for (const char *at = reader->scanner.start, *stop; at < end; at = stop + (stop < end)) {
        for (stop = at; stop < end && *stop != '\n' && *stop != '\r';)
            stop++;
        if (stop > at && !take_line(reader, at, (size_t)(stop - at)))
            return false;
    }
    return reader->node ||
           error_set(reader->scanner.error, "%s has no Switch or Ca line; give the output of ibnetdiscover without %s",
                     reader->scanner.name, "options, or a topology for ibsim");
}

static bool plug(const Reader *reader, const Cable *cable)
{
    Node *node = g_hash_table_lookup(reader->nodes_by_id, cable->far_id);
    Port *near = cable->near, *far = node ? port_of(reader, cable->at, node, cable->far_number) : NULL;

    if (!node)
        return scanner_fail(&reader->scanner, cable->at,
                            "the cable leads to \"%s\", which is not described; if the file is cut short, capture it "
                            "again, or else remove the line",
                            cable->far_id);
    if (!far)
        return false;
    if (near == far || (near->peer && near->peer != far) || (far->peer && far->peer != near))
        return scanner_fail(&reader->scanner, cable->at,
                            "port %u here or port %u of \"%s\" has two cables; make both ends' lines agree",
                            near->number, far->number, cable->far_id);
    port_link(near, far);
    name_end_port(reader, far, cable->far_guid);
    near->info.rate_mbps = reader->has_printed_rates ? cable->printed_mbps : cable->ibsim_mbps;
    return true;
}

Fabric *topology_parse(const char *name, GBytes *text, GError **error)
{
    g_autoptr(GHashTable) nodes_by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStringChunk) ids = g_string_chunk_new(MAX_LINE_BYTES);
    g_autoptr(GArray) cables = g_array_new(FALSE, FALSE, sizeof(Cable));
    Reader reader = {.fabric = fabric_new(g_free),
                     .nodes_by_id = nodes_by_id,
                     .ids = ids,
                     .cables = cables,
                     .next_host_guid = FIRST_HOST_GUID,
                     .next_switch_guid = FIRST_SWITCH_GUID};

    for (Pattern pattern = 0; pattern < PATTERNS; pattern++)
        reader.regexes[pattern] = g_regex_new(patterns[pattern], G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);

    bool is_good = scanner_start(&reader.scanner, name, text, error) && take_lines(&reader);

    for (unsigned i = 0; is_good && i < cables->len; i++)
        is_good = plug(&reader, &g_array_index(cables, Cable, i));
    for (Pattern pattern = 0; pattern < PATTERNS; pattern++)
        g_regex_unref(reader.regexes[pattern]);
    if (!is_good)
        g_clear_pointer(&reader.fabric, fabric_free);
    return reader.fabric;
}
