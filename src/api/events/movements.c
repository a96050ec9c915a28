#include "api/events/movements.h"

#include <inttypes.h>

#include "api/fabric/node_names.h"
#include "base/message.h"
#include "proto/fabric.pb-c.h"

enum { MAX_TOLD_APART = 8, MAX_NAMED = 24 };

typedef enum { SWITCH_LEFT, HOST_LEFT, LINK_LOST, SWITCH_JOINED, HOST_JOINED, LINK_FOUND, MOVEMENT_KINDS } MovementKind;

static const struct {
    const char *event, *verb, *several;
} kinds[MOVEMENT_KINDS] = {
    [SWITCH_LEFT] = {"switch left", "left", "switches"}, [HOST_LEFT] = {"host left", "left", "hosts"},
    [LINK_LOST] = {"link down", "went down", "links"},   [SWITCH_JOINED] = {"switch joined", "joined", "switches"},
    [HOST_JOINED] = {"host joined", "joined", "hosts"},  [LINK_FOUND] = {"link up", "came up", "links"},
};

typedef struct {
    uint64_t node;
    uint32_t port;
} End;

/* `far` is the other end of a link, or where a host is plugged in. */
typedef struct {
    End near, far;
} Movement;

typedef struct {
    const DbView *before, *after;
    GArray *movements[MOVEMENT_KINDS];
    GHashTable *names;
} Comparison;

static void note_node(Comparison *comparison, uint64_t guid, const Pb__Node *node, bool has_joined)
{
    bool is_switch = node->switch_info.len;
    Movement movement = {.near.node = guid};

    for (size_t i = 0; !is_switch && !movement.far.node && i < node->n_ports; i++)
        movement.far = (End){node->ports[i]->peer_node, node->ports[i]->peer_port};
    g_array_append_val(comparison->movements[has_joined  ? is_switch ? SWITCH_JOINED : HOST_JOINED
                                             : is_switch ? SWITCH_LEFT
                                                         : HOST_LEFT],
                       movement);
}

static bool has_link(const Pb__Node *node, const Pb__Node__Port *link)
{
    for (size_t i = 0; i < node->n_ports; i++)
        if (node->ports[i]->number == link->number)
            return node->ports[i]->peer_node == link->peer_node && node->ports[i]->peer_port == link->peer_port;
    return false;
}

/* Those that `node` has and `other` lacks. A link is told at its lower end, and not if it came or went with a node. */
static void note_links(Comparison *comparison, uint64_t guid, const Pb__Node *node, const Pb__Node *other,
                       MovementKind kind)
{
    for (size_t i = 0; i < node->n_ports; i++) {
        const Pb__Node__Port *port = node->ports[i];
        const DbKey *far = DB_KEY(DB_NODE, port->peer_node);
        bool is_lower = guid < port->peer_node || (guid == port->peer_node && port->number < port->peer_port);

        if (is_lower && !has_link(other, port) && db_get(comparison->before, far) && db_get(comparison->after, far))
            g_array_append_val(comparison->movements[kind],
                               ((Movement){{guid, port->number}, {port->peer_node, port->peer_port}}));
    }
}

static void compare_node(const DbKey *key, GBytes *before, GBytes *after, void *comparison)
{
    scoped_message Pb__Node *old = before ? message_unpack(&pb__node__descriptor, before) : NULL;
    scoped_message Pb__Node *now = after ? message_unpack(&pb__node__descriptor, after) : NULL;

    if (old && now) {
        note_links(comparison, key->id[0], old, now, LINK_LOST);
        note_links(comparison, key->id[0], now, old, LINK_FOUND);
    } else if (old || now) {
        note_node(comparison, key->id[0], now ? now : old, now != NULL);
    }
}

static void append_end(GString *text, const Comparison *comparison, End end)
{
    const DbKey *key = DB_KEY(DB_NODE, end.node);
    scoped_message Pb__Node *node = db_get_message(
        db_get(comparison->after, key) ? comparison->after : comparison->before, key, &pb__node__descriptor);
    const char *name = g_hash_table_lookup(comparison->names, &end.node);

    if (name)
        g_string_append(text, name);
    else if (node && node->description.len)
        g_string_append_printf(text, "%.*s", (int)node->description.len, (const char *)node->description.data);
    else
        g_string_append_printf(text, "0x%016" PRIx64, end.node);
    if (end.port)
        g_string_append_printf(text, "/%u", end.port);
}

static json_t *tell_one(const Comparison *comparison, MovementKind kind, const Movement *movement)
{
    g_autoptr(GString) text = g_string_new(NULL);

    append_end(text, comparison, movement->near);
    g_string_append_printf(text, " (0x%016" PRIx64 ")", movement->near.node);
    if (movement->far.node) {
        g_string_append(text, movement->near.port ? " to " : " at ");
        append_end(text, comparison, movement->far);
    }
    json_t *event = event_new(kinds[kind].event, "%s %s", text->str, kinds[kind].verb);

    json_object_set_new(event, "node_guid", json_guid(movement->near.node));
    return event;
}

static json_t *tell_all(const Comparison *comparison, MovementKind kind)
{
    const GArray *movements = comparison->movements[kind];
    g_autoptr(GString) names = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(movements->len, MAX_NAMED); i++) {
        g_string_append(names, i ? ", " : "");
        append_end(names, comparison, g_array_index(movements, Movement, i).near);
    }
    return event_new(kinds[kind].event, "%u %s %s%s %s", movements->len, kinds[kind].several, kinds[kind].verb,
                     movements->len > MAX_NAMED ? ", such as" : ":", names->str);
}

json_t *movements_between(const DbView *before, const DbView *after, const char *map_path)
{
    Comparison comparison = {.before = before, .after = after};
    json_t *events = json_array();

    for (MovementKind kind = 0; kind < MOVEMENT_KINDS; kind++)
        comparison.movements[kind] = g_array_new(FALSE, FALSE, sizeof(Movement));
    db_compare(before, after, DB_KEY(DB_NODE, 0), 0, compare_node, &comparison);
    for (MovementKind kind = 0; kind < MOVEMENT_KINDS; kind++) {
        g_autoptr(GArray) movements = comparison.movements[kind];

        if (movements->len && !comparison.names)
            comparison.names = node_names_of_host(map_path, NULL);
        if (movements->len > MAX_TOLD_APART)
            json_array_append_new(events, tell_all(&comparison, kind));
        else
            for (unsigned i = 0; i < movements->len; i++)
                json_array_append_new(events, tell_one(&comparison, kind, &g_array_index(movements, Movement, i)));
    }
    g_clear_pointer(&comparison.names, g_hash_table_unref);
    return events;
}
