#include "sm/pkeys.h"

#include "sm/pkey_table.h"
#include "sm/steps.h"

unsigned pkey_capacity(const Port *port)
{
    if (port->guid)
        return MAX(port->node->info.pkey_capacity, 1);
    return port->node->sw && port->peer && port->peer->guid ? port->node->sw->info.pkey_capacity : 0;
}

unsigned pkey_blocks(const Port *port)
{
    return (pkey_capacity(port) + PKEY_BLOCK_KEYS - 1) / PKEY_BLOCK_KEYS;
}

static uint32_t modifier_for(const Port *port, unsigned block)
{
    return pkey_block_modifier(port->node->sw ? port->number : 0, block);
}

static unsigned first_index(const Smp *request)
{
    return (uint16_t)request->modifier * (unsigned)PKEY_BLOCK_KEYS;
}

void ask_pkey_block(Sm *sm, Port *port, unsigned block)
{
    step_get(sm, port, UMAD_SM_ATTR_PKEY_TABLE, modifier_for(port, block));
}

static void decode_block(const Port *port, const Smp *request, const SmpData *answer, uint16_t *keys)
{
    pkey_block_decode(answer, keys);
    for (unsigned i = 0; i < PKEY_BLOCK_KEYS; i++)
        if (!(keys[i] & PKEY_BASE) || first_index(request) + i >= pkey_capacity(port))
            keys[i] = 0;
}

static void planned_block(const Port *port, unsigned first, uint16_t *keys)
{
    for (unsigned i = 0; i < PKEY_BLOCK_KEYS; i++)
        keys[i] = first + i < port->pkey_count ? port->pkeys[first + i] : 0;
}

bool pkey_block_is_as_planned(const Port *port, const Smp *request, const SmpData *answer)
{
    uint16_t found[PKEY_BLOCK_KEYS], planned[PKEY_BLOCK_KEYS];

    decode_block(port, request, answer, found);
    planned_block(port, first_index(request), planned);
    return memcmp(found, planned, sizeof found) == 0;
}

static bool visit_to_read(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (port && !port->has_pkeys && pkey_capacity(port) && !is_mute(port)) {
        port_notes(port)->found_pkeys = g_new0(uint16_t, pkey_blocks(port) * PKEY_BLOCK_KEYS);
        for (unsigned block = 0; block < pkey_blocks(port); block++)
            ask_pkey_block(sm, port, block);
    }
    return port != NULL;
}

static void on_read(Sm *sm G_GNUC_UNUSED, Port *port, const Smp *request, const SmpData *answer)
{
    PortNotes *notes = port_notes(port);

    if (!answer)
        g_clear_pointer(&notes->found_pkeys, g_free);
    else if (notes->found_pkeys)
        decode_block(port, request, answer, notes->found_pkeys + first_index(request));
}

const Step step_read_pkeys = {step_queue_nodes, visit_to_read, on_read, NULL};

static uint16_t *planned_table(const Port *port)
{
    uint16_t *table = g_new0(uint16_t, pkey_blocks(port) * PKEY_BLOCK_KEYS + 1);

    for (unsigned i = 0; i < MIN(port->pkey_count, pkey_capacity(port)); i++)
        table[i] = port->pkeys[i];
    return table;
}

static bool has_exactly(const Port *port, const GArray *wanted)
{
    unsigned held = 0;

    for (unsigned i = 0; i < port->pkey_count; i++)
        held += port->pkeys[i] != 0;
    for (unsigned i = 0; i < wanted->len && held == wanted->len; i++) {
        const PkeyGrant *grant = &g_array_index(wanted, PkeyGrant, i);
        unsigned at = 0;

        while (at < port->pkey_count && port->pkeys[at] != grant->pkey)
            at++;
        if (at == port->pkey_count || (grant->wants_index0 && at))
            return false;
    }
    return held == wanted->len;
}

/* The plan starts from the device's table if that is known, and from the last plan if not. */
static bool plan_table(Sm *sm, Port *port, unsigned room, const GArray *wanted)
{
    if (port->has_pkeys && wanted->len <= room && has_exactly(port, wanted))
        return true;
    PortNotes *notes = port_notes(port);
    size_t bytes = pkey_blocks(port) * PKEY_BLOCK_KEYS * sizeof(uint16_t);

    if (port->has_pkeys)
        notes->found_pkeys = planned_table(port);
    g_autofree uint16_t *table = notes->found_pkeys ? g_memdup2(notes->found_pkeys, bytes) : planned_table(port);
    bool fits = pkey_table_arrange(table, pkey_capacity(port), room, wanted);

    port_set_pkeys(port, table, pkey_capacity(port));
    port->has_pkeys = notes->found_pkeys && memcmp(table, notes->found_pkeys, bytes) == 0;
    if (port->has_pkeys)
        g_clear_pointer(&notes->found_pkeys, g_free);
    touch(sm, port->node);
    return fits;
}

/* Leaves in `wanted` only what the end port got. */
static void drop_unplaced(GArray *wanted, const Port *port)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < wanted->len; i++)
        for (unsigned at = 0; at < port->pkey_count; at++)
            if (port->pkeys[at] == g_array_index(wanted, PkeyGrant, i).pkey)
                g_array_index(wanted, PkeyGrant, kept++) = g_array_index(wanted, PkeyGrant, i);
    g_array_set_size(wanted, kept);
}

static bool is_member_port(const Sm *sm, const Port *port)
{
    for (unsigned i = 0; i < sm->member_guids->len; i++)
        if (g_array_index(sm->member_guids, uint64_t, i) == port->guid)
            return true;
    return port == sm->self;
}

static void plan_end_port(Sm *sm, const PkeyGrants *grants, Port *port, GArray *wanted)
{
    static const PortClass classes[] = {
        [NODE_CA] = PORTS_CAS, [NODE_SWITCH] = PORTS_SWITCHES, [NODE_ROUTER] = PORTS_ROUTERS};
    Port *facing = port->peer && port->peer->node->sw && pkey_capacity(port->peer) ? port->peer : NULL;
    /* A key that the switch has no room for is withheld, rather than enforcement turned off. */
    unsigned room = facing ? MIN(pkey_capacity(port), pkey_capacity(facing)) : pkey_capacity(port);

    pkey_grants_for(grants, port->guid, classes[port->node->info.type], is_member_port(sm, port), wanted);
    port_notes(port)->lacks_pkey_room = !plan_table(sm, port, room, wanted);
    if (port_notes(port)->lacks_pkey_room)
        drop_unplaced(wanted, port);
    if (facing)
        plan_table(sm, facing, room, wanted);
}

void pkeys_plan(Sm *sm)
{
    g_autoptr(PkeyGrants) grants = pkey_grants_new(sm->policy.partitions);
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));

    sm->wants_pkeys = false;
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->guid)
                plan_end_port(sm, grants, port, wanted);
}

static bool visit_to_write(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);
    PortNotes *notes = port ? port_notes(port) : NULL;

    if (!notes || !notes->found_pkeys || is_mute(port))
        return port != NULL;
    notes->pkey_blocks_awaited = 0;
    for (unsigned block = 0; block < pkey_blocks(port); block++) {
        uint16_t keys[PKEY_BLOCK_KEYS];

        planned_block(port, block * PKEY_BLOCK_KEYS, keys);
        if (memcmp(keys, notes->found_pkeys + block * PKEY_BLOCK_KEYS, sizeof keys) != 0) {
            SmpData data = pkey_block_encode(keys);

            notes->pkey_blocks_awaited++;
            step_set(sm, port, UMAD_SM_ATTR_PKEY_TABLE, modifier_for(port, block), &data);
        }
    }
    return true;
}

static void on_written(Sm *sm, Port *port, const Smp *request G_GNUC_UNUSED, const SmpData *answer)
{
    if (answer && --port_notes(port)->pkey_blocks_awaited == 0) {
        port->has_pkeys = true;
        touch(sm, port->node);
    }
}

const Step step_write_pkeys = {step_queue_nodes, visit_to_write, on_written, NULL};
