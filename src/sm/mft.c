#include "sm/mft.h"

#include "sm/settings.h"
#include "sm/steps.h"
#include "sm/switches.h"

typedef struct {
    unsigned awaited;
    uint8_t rows[];
} FoundBlock;

size_t mft_block_bytes(const Node *node)
{
    return (size_t)MFT_BLOCK_MLIDS * mft_row_bytes(node->info.port_count);
}

void mft_planned_block(const Node *node, unsigned block, uint8_t *rows)
{
    const uint8_t *planned = table_part(node->sw->mft_blocks, block);

    if (planned)
        memcpy(rows, planned, mft_block_bytes(node));
    else
        memset(rows, 0, mft_block_bytes(node));
}

static FoundBlock *found_block(Node *node, unsigned block)
{
    GHashTable *found = node_notes(node)->mft_found;

    return found ? g_hash_table_lookup(found, GUINT_TO_POINTER(block)) : NULL;
}

static FoundBlock *found_block_new(Node *node, unsigned block)
{
    NodeNotes *notes = node_notes(node);
    FoundBlock *found = g_malloc0(sizeof *found + mft_block_bytes(node));

    if (!notes->mft_found)
        notes->mft_found = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_insert(notes->mft_found, GUINT_TO_POINTER(block), found);
    return found;
}

void mft_remember(Sm *sm, Node *node, unsigned block)
{
    if (bit_is_set(node->sw->mft_held, block))
        mft_planned_block(node, block, found_block_new(node, block)->rows);
    bit_set(node->sw->mft_held, block, false);
    touch_tables(sm, node);
}

static bool next_block(Sm *sm, Node *node, unsigned *block)
{
    NodeNotes *notes = node_notes(node);
    unsigned count = is_mute(node->ports) ? 0 : mft_blocks(sm, node->sw);

    while (notes->cursor < count && bit_is_set(node->sw->mft_held, notes->cursor))
        notes->cursor++;
    *block = notes->cursor++;
    return *block < count;
}

static void take_block(Sm *sm, Node *node, const Smp *request, const SmpData *answer)
{
    unsigned block = mft_modifier_block(request->modifier);
    FoundBlock *found = found_block(node, block);
    uint8_t planned[MFT_MAX_BLOCK_BYTES];

    if (!answer)
        g_hash_table_remove(node_notes(node)->mft_found, GUINT_TO_POINTER(block));
    if (!answer || !found)
        return;
    mft_decode(request->method == UMAD_METHOD_SET ? &request->data : answer, request->modifier, found->rows,
               mft_row_bytes(node->info.port_count));
    mft_planned_block(node, block, planned);
    if (--found->awaited == 0 && memcmp(found->rows, planned, mft_block_bytes(node)) == 0) {
        bit_set(node->sw->mft_held, block, true);
        touch_tables(sm, node);
    }
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO)
        switch_take_answer(sm, port->node, request, answer);
    else if (answer || !switch_defers_block(sm, port->node, request))
        take_block(sm, port->node, request, answer);
}

static bool visit_to_read(Sm *sm, Node *node)
{
    unsigned block, positions = mft_positions(node->info.port_count);

    if (!next_block(sm, node, &block))
        return false;
    if (!found_block(node, block)) {
        found_block_new(node, block)->awaited = positions;
        for (unsigned position = 0; position < positions; position++)
            step_get(sm, node->ports, UMAD_SM_ATTR_MCAST_FT, mft_modifier(block, position));
    }
    return true;
}

static bool visit_to_write(Sm *sm, Node *node, bool may_add)
{
    unsigned block, row_bytes = mft_row_bytes(node->info.port_count);
    uint8_t rows[MFT_MAX_BLOCK_BYTES];

    if (!next_block(sm, node, &block))
        return false;
    FoundBlock *found = found_block(node, block);

    if (!found || found->awaited) /* A part was refused above a top that would not rise. */
        return true;
    mft_planned_block(node, block, rows);
    for (size_t i = 0; !may_add && i < mft_block_bytes(node); i++)
        rows[i] &= found->rows[i];
    for (unsigned position = 0; position < mft_positions(node->info.port_count); position++) {
        SmpData wanted = mft_encode(rows, row_bytes, position), held = mft_encode(found->rows, row_bytes, position);

        if (memcmp(&wanted, &held, sizeof wanted) != 0) {
            found->awaited++;
            step_set(sm, node->ports, UMAD_SM_ATTR_MCAST_FT, mft_modifier(block, position), &wanted);
        }
    }
    return true;
}

static bool visit_to_shrink(Sm *sm, Node *node)
{
    return visit_to_write(sm, node, false);
}

static bool visit_to_grow(Sm *sm, Node *node)
{
    return visit_to_write(sm, node, true);
}

const Step step_read_mfts = {step_queue_switches, visit_to_read, answered, NULL};
const Step step_shrink_mfts = {step_queue_switches, visit_to_shrink, answered, NULL};
const Step step_grow_mfts = {step_queue_switches, visit_to_grow, answered, NULL};
