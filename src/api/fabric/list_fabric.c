/* Listings of nodes and links, in the order of their GUIDs. */
#include "api/fabric/listing.h"

static int compare_nodes(const void *a, const void *b)
{
    return guid_compare(&(*(Node *const *)a)->info.guid, &(*(Node *const *)b)->info.guid);
}

static GPtrArray *by_guid(const GPtrArray *nodes)
{
    GPtrArray *sorted = g_ptr_array_sized_new(nodes->len);

    FOR_EACH_IN (node, nodes)
        g_ptr_array_add(sorted, node);
    g_ptr_array_sort(sorted, compare_nodes);
    return sorted;
}

static const char *state_name(PortState state)
{
    static const char *const names[] = {"unknown", "Down", "Init", "Armed", "Active"};

    return names[state <= PORT_ACTIVE ? state : 0];
}

json_t *listing_end_port(const Listing *listing, const Port *port)
{
    const Node *node = port->node, *far = port->peer ? port->peer->node : NULL;
    const char *type = node->sw ? "switch" : node->info.type == NODE_ROUTER ? "router" : "host";
    const Port *end = node->sw ? node->ports : port;

    return json_pack("{so so ss so so si si ss so so so}", "name", listing_name(listing, node), "description",
                     json_text(node->description), "type", type, "node_guid", json_guid(node->info.guid), "port_guid",
                     json_guid(end->guid), "port", port->number, "lid", end->lid, "state", state_name(port->info.state),
                     "peer", far ? listing_name(listing, far) : json_null(), "peer_guid",
                     far ? json_guid(far->info.guid) : json_null(), "peer_port",
                     far ? json_integer(port->peer->number) : json_null());
}

void list_nodes(Listing *listing)
{
    g_autoptr(GPtrArray) nodes = by_guid(listing->fabric->nodes);

    FOR_EACH_IN (node, nodes)
        FOR_EACH_PORT (port, node)
            if (port->guid)
                listing_add(listing, listing_end_port(listing, port));
}

/* A link is told once: from its switch, or else from its lower end. */
static bool tells_link(const Port *port)
{
    const Port *far = port->peer;

    if (!port->node->sw != !far->node->sw)
        return port->node->sw != NULL;
    return port->node == far->node ? port->number <= far->number : port->node->info.guid < far->node->info.guid;
}

static json_t *link_json(const Listing *listing, const Port *port)
{
    const Port *far = port->peer;

    return json_pack("{so so si so so si ss si}", "name", listing_name(listing, port->node), "node_guid",
                     json_guid(port->node->info.guid), "port", port->number, "peer", listing_name(listing, far->node),
                     "peer_guid", json_guid(far->node->info.guid), "peer_port", far->number, "state",
                     state_name(MIN(port->info.state, far->info.state)), "gbps", (int)(port->info.rate_mbps / 1000));
}

void list_links(Listing *listing)
{
    g_autoptr(GPtrArray) nodes = by_guid(listing->fabric->nodes);

    FOR_EACH_IN (node, nodes)
        FOR_EACH_PORT (port, node)
            if (port->peer && tells_link(port))
                listing_add(listing, link_json(listing, port));
}

/* What the drawing needs of a switch. They are kept by the node's slot. */
typedef struct {
    unsigned row, hosts, tier;
} Place;

static Node *switch_beyond(const Port *port)
{
    return port->peer && port->peer->node->sw ? port->peer->node : NULL;
}

/* A spine may have a host or two, such as a manager's, and a leaf may be partly filled. */
static bool is_leaf(const Node *node, const Place *places)
{
    FOR_EACH_PORT (port, node)
        if (switch_beyond(port) && places[switch_beyond(port)->slot].hosts > places[node->slot].hosts)
            return false;
    return places[node->slot].hosts > 0;
}

/* Leaves are tier 1, and each other switch is one above its lowest neighbour. With no way to a leaf it stays 0. */
static void find_tiers(const GPtrArray *switches, Place *places)
{
    GQueue reached = G_QUEUE_INIT;

    FOR_EACH_IN (node, switches) {
        places[node->slot].tier = is_leaf(node, places);
        if (places[node->slot].tier)
            g_queue_push_tail(&reached, node);
    }
    for (Node *node; (node = g_queue_pop_head(&reached));) {
        FOR_EACH_PORT (port, node) {
            Node *far = switch_beyond(port);

            if (far && !places[far->slot].tier) {
                places[far->slot].tier = places[node->slot].tier + 1;
                g_queue_push_tail(&reached, far);
            }
        }
    }
}

static json_t *switch_json(const Listing *listing, const Node *node, const Place *places)
{
    json_t *hosts = json_array(), *links = json_array();

    FOR_EACH_PORT (port, node) {
        if (switch_beyond(port))
            json_array_append_new(links, json_integer(places[switch_beyond(port)->slot].row));
        else if (port->peer)
            json_array_append_new(hosts, json_guid(port->peer->node->info.guid));
    }
    return json_pack("{so so si si so so}", "name", listing_name(listing, node), "node_guid",
                     json_guid(node->info.guid), "lid", node->ports->lid, "tier", (int)places[node->slot].tier, "hosts",
                     hosts, "links", links);
}

/* A row for each switch. Links are the numbers of other rows, so no filter applies. */
void list_topology(Listing *listing)
{
    g_autoptr(GPtrArray) switches = by_guid(listing->fabric->switches);
    g_autofree Place *places = g_new0(Place, listing->fabric->nodes->len);
    unsigned row = 0;

    FOR_EACH_IN (node, switches) {
        places[node->slot].row = row++;
        FOR_EACH_PORT (port, node)
            places[node->slot].hosts += port->peer && !switch_beyond(port);
    }
    find_tiers(switches, places);
    FOR_EACH_IN (node, switches)
        json_array_append_new(listing->rows, switch_json(listing, node, places));
}
