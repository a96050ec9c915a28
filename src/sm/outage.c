#include "sm/outage.h"

#include "sm/layout.h"
#include "sm/port_names.h"

typedef struct {
    GHashTable *losses;
    bool loses_shunned;
    unsigned *parts; /* By slot. 0 for a node that is in none. */
} Search;

static bool is_lost(const Search *search, Port *port)
{
    return g_hash_table_contains(search->losses, port) || g_hash_table_contains(search->losses, port->node->ports);
}

static bool is_intact(const Search *search, Port *port)
{
    Port *far = port->peer;

    if (!far || is_lost(search, port) || is_lost(search, far))
        return false;
    return !(search->loses_shunned && port->node->sw && far->node->sw && link_is_shunned(port));
}

/* Returns the part's weight: its hosts count first, and then its switches. */
static uint64_t mark_part(const Search *search, Node *start, unsigned part)
{
    GQueue open = G_QUEUE_INIT;
    uint64_t hosts = 0, switches = 0;

    search->parts[start->slot] = part;
    for (Node *node = start; node; node = g_queue_pop_head(&open), switches++) {
        FOR_EACH_PORT (port, node) {
            Node *far = is_intact(search, port) ? port->peer->node : NULL;

            hosts += far && is_host(port->peer);
            if (far && far->sw && !search->parts[far->slot]) {
                search->parts[far->slot] = part;
                g_queue_push_tail(&open, far);
            }
        }
    }
    return hosts << 32 | switches;
}

static unsigned mark_parts(const Search *search, const Fabric *fabric)
{
    unsigned count = 0, main_part = UINT_MAX;
    uint64_t greatest = 0;

    FOR_EACH_SWITCH (node, fabric) {
        if (search->parts[node->slot] || is_lost(search, node->ports))
            continue;
        uint64_t weight = mark_part(search, node, ++count);

        main_part = weight > greatest ? count : main_part;
        greatest = MAX(greatest, weight);
    }
    return main_part;
}

Outage outage_of(const Fabric *fabric, const GPtrArray *losses, bool loses_shunned)
{
    g_autoptr(GHashTable) lost = g_hash_table_new(NULL, NULL);
    g_autofree unsigned *parts = g_new0(unsigned, fabric->nodes->len);
    Search search = {lost, loses_shunned, parts};
    Outage outage = {g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(PortName))};

    for (unsigned i = 0; i < losses->len; i++)
        g_hash_table_add(lost, losses->pdata[i]);
    unsigned main_part = mark_parts(&search, fabric);

    FOR_EACH_SWITCH (node, fabric) {
        bool is_apart = parts[node->slot] != main_part;

        if (is_apart)
            g_ptr_array_add(outage.switches, node);
        FOR_EACH_PORT (port, node) {
            if (port->peer && is_host(port->peer) && (is_apart || !is_intact(&search, port))) {
                PortName name = port_name(port->peer);

                g_array_append_val(outage.hosts, name);
            }
        }
    }
    return outage;
}

void outage_clear(Outage *outage)
{
    g_clear_pointer(&outage->switches, g_ptr_array_unref);
    g_clear_pointer(&outage->hosts, g_array_unref);
}
