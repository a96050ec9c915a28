/* Looks for a cycle among the dependencies between links: a packet that holds one and waits for the next. */
#include "fabric/hardware/devices.h"

enum { WORDS = (MAX_PORTS + 64) / 64 };

typedef enum { UNSEEN, ON_PATH, CLEARED } Mark;

typedef struct {
    const FabPort *out;
    uint64_t waits_for[WORDS]; /* Ports of the switch at the far end. */
    unsigned next;             /* The first of them that the search has yet to follow. */
    Mark mark;
} Channel;

typedef struct {
    const uint8_t *table;
    unsigned entries;
    uint64_t exits[WORDS]; /* That it gives the LIDs which come to it by one link. */
} FarSwitch;

static bool joins_switches(const FabPort *out)
{
    return out && port_carries_data(out) && !out->peer->end;
}

static void add_wait(Channel *channel, const FabPort *next)
{
    if (joins_switches(next) && next != channel->out->peer)
        channel->waits_for[next->number / 64] |= UINT64_C(1) << next->number % 64;
}

static void add_unicast_waits(Channel *channels, const FabNode *node)
{
    FarSwitch far[NO_ROUTE];

    for (unsigned number = 0; number <= node->port_count; number++) {
        const FabNode *next = joins_switches(&node->ports[number]) ? node->ports[number].peer->node : NULL;

        far[number] = (FarSwitch){next ? next->lft->data : NULL, next ? fab_switch_entries(next) : 0, {0}};
    }
    for (unsigned lid = 1, entries = fab_switch_entries(node); lid < entries; lid++) {
        unsigned out = node->lft->data[lid];

        if (out <= node->port_count && lid < far[out].entries)
            far[out].exits[far[out].table[lid] / 64] |= UINT64_C(1) << far[out].table[lid] % 64;
    }
    for (unsigned out = 0; out <= node->port_count; out++)
        for (unsigned word = 0; word < WORDS; word++)
            for (uint64_t exits = far[out].exits[word]; exits; exits &= exits - 1)
                add_wait(&channels[out],
                         fab_port(node->ports[out].peer->node, word * 64 + (unsigned)__builtin_ctzll(exits)));
}

static void add_waits(Channel *channels, const FabNode *node)
{
    add_unicast_waits(channels, node);
    FOR_EACH_PORT (out, node)
        for (unsigned entry = 0; joins_switches(out) && entry < node->mft->len / mft_groups(node); entry++)
            if (fab_port_forwards_multicast(out, entry))
                FOR_EACH_PORT (next, out->peer->node)
                    if (fab_port_forwards_multicast(next, entry))
                        add_wait(&channels[out->number], next);
}

static char *describe(const GPtrArray *path, const Channel *first)
{
    GString *text = g_string_new("a credit loop runs through");
    bool is_in_loop = false;

    for (unsigned i = 0; i < path->len; i++) {
        const Channel *channel = path->pdata[i];

        is_in_loop |= channel == first;
        if (is_in_loop)
            g_string_append_printf(text, " " PORT_FORMAT, PORT_NAME(channel->out));
    }
    return g_string_free(text, false);
}

static char *search(const GPtrArray *by_node, Channel *start)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();

    g_ptr_array_add(path, start);
    while (path->len > 0) {
        Channel *channel = path->pdata[path->len - 1];
        const FabNode *far = channel->out->peer->node;
        unsigned number = ++channel->next;

        channel->mark = ON_PATH;
        if (number > far->port_count) {
            channel->mark = CLEARED;
            g_ptr_array_set_size(path, (int)path->len - 1);
        } else if (channel->waits_for[number / 64] >> number % 64 & 1) {
            Channel *next = (Channel *)by_node->pdata[far->index] + number;

            if (next->mark == ON_PATH)
                return describe(path, next);
            if (next->mark == UNSEEN)
                g_ptr_array_add(path, next);
        }
    }
    return NULL;
}

char *fab_find_credit_loop(const Fab *fab)
{
    g_autoptr(GPtrArray) by_node = g_ptr_array_new_full(fab_node_count(fab), g_free);
    char *loop = NULL;

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        const FabNode *node = fab_node_at(fab, i);
        Channel *channels = node->type == FAB_SWITCH ? g_new0(Channel, node->port_count + 1) : NULL;

        g_ptr_array_add(by_node, channels);
        if (!channels)
            continue;
        FOR_EACH_PORT (out, node)
            channels[out->number].out = out;
        add_waits(channels, node);
    }
    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        Channel *channels = by_node->pdata[i];

        for (unsigned number = 1; !loop && channels && number <= fab_node_at(fab, i)->port_count; number++)
            if (channels[number].mark == UNSEEN && joins_switches(channels[number].out))
                loop = search(by_node, &channels[number]);
    }
    return loop;
}
