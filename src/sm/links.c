#include "sm/links.h"

#include "sm/paths.h"

bool link_is_confirmed(Sm *sm, Port *port)
{
    return port->peer && port_notes(port)->confirmed == sm->survey;
}

void link_confirm(Sm *sm, Port *port)
{
    port_notes(port)->confirmed = port_notes(port->peer)->confirmed = sm->survey;
    port_notes(port)->fault = port_notes(port->peer)->fault = LINK_FINE;
    port_notes(port)->is_taken_on_trust = port_notes(port->peer)->is_taken_on_trust = false;
}

void link_doubt(Port *port)
{
    if (port->peer)
        port_notes(port)->confirmed = port_notes(port->peer)->confirmed = 0;
}

void link_drop(Sm *sm, Port *port)
{
    if (!port->peer)
        return;
    touch(sm, port->node);
    touch(sm, port->peer->node);
    port_notes(port)->confirmed = port_notes(port->peer)->confirmed = 0;
    port_unlink(port);
}

void link_fail(Sm *sm, Port *port, LinkFault fault)
{
    if (port_notes(port)->fault != fault)
        sm->retry_wait_ms = 0;
    link_drop(sm, port);
    node_notes(port->node)->is_settled = port_notes(port)->was_knocked = false;
    port_notes(port)->fault = fault;
    sm->has_failures = true;
}

static bool is_sound(const NodeInfo *info)
{
    return info->guid && info->port_guid && info->type >= NODE_CA && info->type <= NODE_ROUTER &&
           info->port_count < LFT_NO_PORT && info->entry_port <= info->port_count &&
           (info->entry_port || info->type == NODE_SWITCH);
}

static bool has_same_shape(const Node *node, const NodeInfo *info)
{
    return node->info.type == info->type && node->info.port_count == info->port_count;
}

static void load_table_part(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    Node *node = user;
    bool is_lft = key->kind == DB_LFT_PAGE;

    if (is_lft || g_bytes_get_size(value) == (size_t)MFT_BLOCK_MLIDS * mft_row_bytes(node->info.port_count))
        table_set_part(is_lft ? node->sw->lft_pages : node->sw->mft_blocks, (unsigned)key->id[1], value);
}

/* A switch that went and came back between two commits still has its planned tables in the database. */
static void load_tables(Sm *sm, Node *node)
{
    db_scan(sm->fabric_view, DB_KEY(DB_LFT_PAGE, node->info.guid), 1, load_table_part, node);
    db_scan(sm->fabric_view, DB_KEY(DB_MFT_BLOCK, node->info.guid), 1, load_table_part, node);
}

/* Returns the port by which the answer came. */
static Port *admit(Sm *sm, const SmpData *node_info)
{
    NodeInfo info = node_info_decode(node_info);
    Node *node = fabric_node(sm->fabric, info.guid);
    SmpData answer = node_info_of_node(node_info);

    if (!node) {
        node = fabric_add_node(sm->fabric, node_info);
        node_notes(node)->is_new = true;
        if (node->sw)
            load_tables(sm, node);
    }
    Port *port = &node->ports[info.entry_port];

    if (agent_of(port)->guid != info.port_guid || memcmp(&answer, &node->answer, sizeof answer) != 0) {
        node->answer = answer;
        node->info = node_info_decode(&answer);
        fabric_set_guid(sm->fabric, agent_of(port), info.port_guid);
        touch(sm, node);
    }
    return port;
}

Port *link_self(Sm *sm, const SmpData *node_info)
{
    NodeInfo info = node_info_decode(node_info);
    Node *known = fabric_node(sm->fabric, info.guid);

    return is_sound(&info) && (!known || has_same_shape(known, &info)) ? agent_of(admit(sm, node_info)) : NULL;
}

static bool is_in_service(Sm *sm, Port *end_port)
{
    if (end_port->node->sw)
        return node_notes(end_port->node)->reached == sm->survey;
    return end_port == sm->self || link_is_confirmed(sm, end_port);
}

Port *link_sighting(Sm *sm, const Sighting *sighting, bool is_final)
{
    NodeInfo info = node_info_decode(&sighting->node_info);
    Port *near = sighting->near, *namesake = fabric_port(sm->fabric, info.port_guid);
    Node *node = fabric_node(sm->fabric, info.guid);

    if (!is_sound(&info) || !info.entry_port) {
        link_fail(sm, near, LINK_BAD_NODE_INFO);
        return NULL;
    }
    if (info.type == NODE_SWITCH && !node && path_to(sm, near).hops + 1 >= SMP_MAX_HOPS) {
        link_fail(sm, near, LINK_TOO_FAR);
        return NULL;
    }
    if (node && !has_same_shape(node, &info)) {
        /* If it is the same device with its ports split anew, the old one is pruned and the retry admits this. */
        link_fail(sm, near, LINK_DUPLICATE_GUID);
        return NULL;
    }
    Port *far = node ? &node->ports[info.entry_port] : NULL;
    bool is_guid_elsewhere = namesake && (!far || namesake != agent_of(far));
    bool is_known_link = far && far->peer == near;
    bool is_known_elsewhere = far && !is_known_link && (far->peer || (node->sw && !node_notes(node)->is_new));

    if (!is_final && (is_guid_elsewhere || is_known_elsewhere)) {
        g_array_append_val(sm->doubts, *sighting);
        return NULL;
    }
    if (link_is_confirmed(sm, near) && !is_known_link)
        return NULL; /* The cable moved during the survey. Its trap brings another. */
    if (far == near || (is_guid_elsewhere && is_in_service(sm, namesake)) ||
        (far && !is_known_link && (link_is_confirmed(sm, far) || far == sm->self))) {
        link_fail(sm, near, LINK_DUPLICATE_GUID);
        return NULL;
    }
    far = admit(sm, &sighting->node_info);
    if (!is_known_link) {
        link_drop(sm, near);
        link_drop(sm, far);
        port_link(near, far);
        touch(sm, near->node);
        touch(sm, far->node);
    }
    link_confirm(sm, near);
    return far;
}

bool link_refuses_switch(const Sm *sm, Node *node)
{
    return node->sw && node_notes(node)->is_new && node->sw->info.lft_capacity &&
           node->sw->info.lft_capacity <= sm->lft_top && node != sm->self->node &&
           !(sm->self->peer && sm->self->peer->node == node);
}

static bool is_usable(Port *port)
{
    Node *node = port->node;

    return port->info.state >= PORT_INIT && !(node->sw && node_notes(node)->is_new);
}

static void prune_links(Sm *sm, Node *node)
{
    FOR_EACH_PORT (port, node) {
        if (!port->peer || (link_is_confirmed(sm, port) && is_usable(port)))
            continue;
        if (link_is_confirmed(sm, port)) {
            /* It never answered, or it went down, or another device has this switch's GUID. */
            port_notes(agent_of(port))->must_read = true;
            link_fail(sm, port->peer,
                      link_refuses_switch(sm, node)   ? LINK_SMALL_TABLE
                      : port->info.state == PORT_DOWN ? LINK_DUPLICATE_GUID
                                                      : LINK_UNANSWERED);
        }
        link_drop(sm, port);
    }
}

/* True if anything of the node is left. */
static bool prune_ports(Sm *sm, Node *node)
{
    bool is_left = false;

    if (node->sw)
        return path_exists(sm, node->ports);
    FOR_EACH_PORT (port, node) {
        if (port->guid && path_exists(sm, port)) {
            is_left = true;
        } else if (port->guid) {
            touch(sm, node);
            link_drop(sm, port);
            fabric_reset_port(sm->fabric, port);
            *port_notes(port) = (PortNotes){0};
        }
    }
    return is_left;
}

void links_prune(Sm *sm)
{
    g_autoptr(GPtrArray) gone = g_ptr_array_new();

    FOR_EACH_NODE (node, sm->fabric)
        prune_links(sm, node);
    paths_compute(sm);
    FOR_EACH_NODE (node, sm->fabric)
        if (!prune_ports(sm, node))
            g_ptr_array_add(gone, node);
    FOR_EACH_IN (node, gone) {
        touch(sm, node);
        FOR_EACH_PORT (port, node)
            link_drop(sm, port);
        fabric_remove_node(sm->fabric, node);
    }
}
