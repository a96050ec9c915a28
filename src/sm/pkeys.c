#include "sm/pkeys.h"

#include "model/pkey_table.h"
#include "sm/focus.h"
#include "sm/pkey_reuse.h"
#include "sm/steps.h"

unsigned pkey_blocks(const Sm *sm, const Port *port)
{
    return (pkey_capacity(&sm->policy.options, port) + PKEY_BLOCK_KEYS - 1) / PKEY_BLOCK_KEYS;
}

uint16_t *pkeys_as_planned(const Sm *sm, const Port *port)
{
    uint16_t *table = g_new0(uint16_t, pkey_blocks(sm, port) * PKEY_BLOCK_KEYS + 1);
    unsigned count = MIN(port->pkey_count, pkey_capacity(&sm->policy.options, port));

    for (unsigned i = 0; i < count; i++)
        table[i] = port->pkeys[i];
    return table;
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

static void decode_block(const Sm *sm, const Port *port, const Smp *request, const SmpData *answer, uint16_t *keys)
{
    unsigned capacity = pkey_capacity(&sm->policy.options, port);

    pkey_block_decode(answer, keys);
    for (unsigned i = 0; i < PKEY_BLOCK_KEYS; i++)
        if (!(keys[i] & PKEY_BASE) || first_index(request) + i >= capacity)
            keys[i] = 0;
}

bool pkey_block_is_as_planned(const Sm *sm, const Port *port, const Smp *request, const SmpData *answer)
{
    g_autofree uint16_t *planned = pkeys_as_planned(sm, port);
    uint16_t found[PKEY_BLOCK_KEYS];

    decode_block(sm, port, request, answer, found);
    return memcmp(found, planned + first_index(request), sizeof found) == 0;
}

static bool visit_to_read(Sm *sm, Node *node)
{
    Port *port = focus_next_port(node);

    if (port && !port->has_pkeys && pkey_blocks(sm, port) && !is_mute(port)) {
        port_notes(port)->found_pkeys = g_new0(uint16_t, pkey_blocks(sm, port) * PKEY_BLOCK_KEYS);
        for (unsigned block = 0; block < pkey_blocks(sm, port); block++)
            ask_pkey_block(sm, port, block);
    }
    return port != NULL;
}

/* After a Set the table counts as what was sent, so that a device that drops keys is not written for ever. */
static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    PortNotes *notes = port_notes(port);
    uint16_t shown[PKEY_BLOCK_KEYS];

    if (!answer)
        g_clear_pointer(&notes->found_pkeys, g_free);
    if (!notes->found_pkeys)
        return;
    uint16_t *block = notes->found_pkeys + first_index(request);

    decode_block(sm, port, request, answer, shown);
    decode_block(sm, port, request, request->method == UMAD_METHOD_SET ? &request->data : answer, block);
    if (memcmp(shown, block, sizeof shown) != 0)
        notes->drops_pkeys = sm->has_pkey_shortfall = true;
}

const Step step_read_pkeys = {step_queue_unsettled, visit_to_read, answered, NULL};

static void queue_work(Sm *sm)
{
    FOR_EACH_IN (node, sm->pkey_nodes)
        step_queue(sm, node);
}

static bool visit_to_write(Sm *sm, Node *node, bool only_withdraws)
{
    Port *port = step_next_port(node);
    const uint16_t *found = port ? port_notes(port)->found_pkeys : NULL;

    if (!found || is_mute(port))
        return port != NULL;
    g_autofree uint16_t *table = pkeys_as_planned(sm, port);

    if (only_withdraws)
        pkey_table_withdraw(found, table, pkey_blocks(sm, port) * PKEY_BLOCK_KEYS, table);
    for (unsigned block = 0; block < pkey_blocks(sm, port); block++) {
        unsigned first = block * PKEY_BLOCK_KEYS;

        if (memcmp(table + first, found + first, PKEY_BLOCK_KEYS * sizeof *table) != 0) {
            SmpData data = pkey_block_encode(table + first);

            step_set(sm, port, UMAD_SM_ATTR_PKEY_TABLE, modifier_for(port, block), &data);
        }
    }
    return true;
}

static bool visit_to_withdraw(Sm *sm, Node *node)
{
    return visit_to_write(sm, node, true);
}

static bool visit_to_grant(Sm *sm, Node *node)
{
    return visit_to_write(sm, node, false);
}

static void note_written(Sm *sm)
{
    FOR_EACH_IN (node, sm->pkey_nodes) {
        FOR_EACH_PORT (port, node) {
            if (port_notes(port)->found_pkeys && !is_mute(port)) {
                port->has_pkeys = true;
                pkey_reuse_note_written(sm);
                touch(sm, node);
            } else if (!port->has_pkeys && pkey_blocks(sm, port)) {
                sm->has_pkey_shortfall = true;
            }
        }
    }
}

const Step step_withdraw_pkeys = {queue_work, visit_to_withdraw, answered, NULL};
const Step step_write_pkeys = {queue_work, visit_to_grant, answered, note_written};
