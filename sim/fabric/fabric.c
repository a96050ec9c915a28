/* The nodes of a fabric, and its queue of events. */
#include "base/error.h"
#include "fabric/state.h"

static int compare_timers(const void *left, const void *right)
{
    const FabTimer *a = left, *b = right;

    if (a->at_us != b->at_us)
        return a->at_us < b->at_us ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void fab_timer_stop(Fab *fab, FabTimer *timer)
{
    if (timer->order)
        g_tree_remove(fab->timers, timer);
    timer->order = 0;
}

void fab_timer_start(Fab *fab, FabTimer *timer, int64_t delay_us, void (*fire)(FabTimer *timer))
{
    fab_timer_stop(fab, timer);
    if (delay_us >= FAB_NEVER - fab->now_us)
        return;
    timer->at_us = fab->now_us + delay_us;
    timer->order = ++fab->timers_started;
    timer->fire = fire;
    g_tree_insert(fab->timers, timer, timer);
}

static FabTimer *first_timer(const Fab *fab)
{
    GTreeNode *first = g_tree_node_first(fab->timers);

    return first ? g_tree_node_key(first) : NULL;
}

int64_t fab_now(const Fab *fab)
{
    return fab->now_us;
}

int64_t fab_next_event(const Fab *fab)
{
    const FabTimer *timer = first_timer(fab);

    return timer ? timer->at_us : FAB_NEVER;
}

void fab_advance(Fab *fab, int64_t until_us)
{
    for (FabTimer *timer = first_timer(fab); timer && timer->at_us <= until_us; timer = first_timer(fab)) {
        fab->now_us = timer->at_us;
        fab_timer_stop(fab, timer);
        timer->fire(timer);
    }
    fab->now_us = MAX(fab->now_us, until_us);
}

static void node_free(void *pointer)
{
    FabNode *node = pointer;

    FOR_EACH_PORT (port, node) {
        if (port->end) {
            g_clear_pointer(&port->end->requests, g_hash_table_unref);
            g_clear_pointer(&port->end->older_requests, g_hash_table_unref);
            g_free(port->end->aliases);
            g_free(port->end);
        }
        g_free(port->pkeys);
        g_free(port->sl2vl);
        g_free(port->vl_arbitration);
        g_free(port->noise);
    }
    g_clear_pointer(&node->lft, g_byte_array_unref);
    g_clear_pointer(&node->mft, g_array_unref);
    g_free(node->ports);
    g_free(node->name);
    g_free(node->description);
    g_free(node);
}

Fab *fab_new_empty(uint32_t seed)
{
    Fab *fab = g_new0(Fab, 1);

    fab->timers = g_tree_new(compare_timers);
    fab->random = g_rand_new_with_seed(seed);
    fab->settings.hop_us = 1;
    fab->nodes = g_ptr_array_new_with_free_func(node_free);
    fab->processes = g_ptr_array_new_with_free_func(fab_process_free);
    fab->breaches = g_ptr_array_new_with_free_func(fab_breach_free);
    fab->hosts = g_ptr_array_new_with_free_func(fab_host_free);
    fab->foreign_sms = g_ptr_array_new();
    fab->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fab->lid_holders = g_new0(GSList *, UINT16_MAX + 1);
    return fab;
}

void fab_free(Fab *fab)
{
    while (fab->foreign_sms->len > 0)
        fab_foreign_sm_stop(fab->foreign_sms->pdata[0]);
    g_ptr_array_unref(fab->foreign_sms);
    g_ptr_array_unref(fab->hosts);
    g_ptr_array_unref(fab->processes);
    for (FabTimer *timer = first_timer(fab); timer; timer = first_timer(fab)) {
        fab_timer_stop(fab, timer);
        if (timer->is_packet)
            g_free(timer);
    }
    g_tree_unref(fab->timers);
    g_ptr_array_unref(fab->breaches);
    g_ptr_array_unref(fab->nodes);
    g_hash_table_unref(fab->names);
    for (unsigned lid = 0; lid <= UINT16_MAX; lid++)
        if (fab->lid_holders[lid])
            g_slist_free(fab->lid_holders[lid]);
    g_free(fab->lid_holders);
    g_rand_free(fab->random);
    g_free(fab);
}

FabNode *fab_add_node(Fab *fab, FabNodeType type, const char *name, unsigned port_count, uint64_t guid)
{
    FabNode *node = g_new(FabNode, 1);

    *node = (FabNode){.fab = fab,
                      .index = fab->nodes->len,
                      .name = g_strdup(name),
                      .description = g_strdup(name),
                      .type = type,
                      .guid = guid,
                      .system_guid = guid,
                      .vendor_id = MELLANOX,
                      .device_id = type == FAB_SWITCH ? 0xD2F0 : 0x101B,
                      .limits = fab_default_limits(type),
                      .port_count = port_count,
                      .ports = g_new0(FabPort, port_count + 1)};
    for (unsigned number = type != FAB_SWITCH; number <= port_count; number++) {
        FabPort *port = &node->ports[number];

        *port = (FabPort){.node = node, .number = number, .cable_speed = FAB_NDR, .cable_width = 12};
        if (type != FAB_SWITCH || number == 0) {
            port->end = g_new0(FabEnd, 1);
            port->end->port = port;
            port->end->guid = guid + number;
        }
    }
    if (type == FAB_SWITCH) {
        node->lft = g_byte_array_new();
        node->mft = g_array_new(false, true, sizeof(uint16_t));
    }
    g_ptr_array_add(fab->nodes, node);
    g_hash_table_insert(fab->names, g_strdup(name), node);
    return node;
}

bool fab_power_on(Fab *fab, GError **error)
{
    if (fab->nodes->len == 0)
        return error_set(error, "there is no node; give the output of ibnetdiscover, or a shape such as \"ft2 8\"");
    for (unsigned i = 0; i < fab->nodes->len; i++)
        fab_node_reset(fab->nodes->pdata[i]);
    for (unsigned i = 0; i < fab->nodes->len; i++)
        FOR_EACH_PORT (port, fab_node_at(fab, i))
            fab_link_train(port);
    return true;
}

FabSettings *fab_settings(Fab *fab)
{
    return &fab->settings;
}

unsigned fab_node_count(const Fab *fab)
{
    return fab->nodes->len;
}

FabNode *fab_node_at(const Fab *fab, unsigned index)
{
    return fab->nodes->pdata[index];
}

FabNode *fab_node(const Fab *fab, const char *name)
{
    FabNode *node = g_hash_table_lookup(fab->names, name);

    for (unsigned i = 0; !node && i < fab->nodes->len; i++)
        if (g_str_equal(fab_node_at(fab, i)->description, name))
            node = fab_node_at(fab, i);
    return node;
}

const char *fab_node_name(const FabNode *node)
{
    return node->name;
}

const char *fab_node_description(const FabNode *node)
{
    return node->description;
}

FabNodeType fab_node_type(const FabNode *node)
{
    return node->type;
}

bool fab_node_is_host(const FabNode *node)
{
    return node->type == FAB_HCA && !strstr(node->description, "Aggregation Node");
}

unsigned fab_node_port_count(const FabNode *node)
{
    return node->port_count;
}

FabPort *fab_port(const FabNode *node, unsigned number)
{
    return number <= node->port_count && (number > 0 || node->type == FAB_SWITCH) ? &node->ports[number] : NULL;
}

FabPort *fab_end_port(const Fab *fab, const char *name)
{
    const FabNode *node = fab_node(fab, name);

    if (!node)
        return NULL;
    FOR_EACH_PORT (port, node)
        if (port->number == 0 || port->peer || port->last_peer)
            return port;
    return fab_port(node, 1);
}

FabNode *fab_port_node(const FabPort *port)
{
    return port->node;
}

unsigned fab_port_number(const FabPort *port)
{
    return port->number;
}

FabPort *fab_port_peer(const FabPort *port)
{
    return port->peer;
}
