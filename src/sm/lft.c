#include "sm/lft.h"

#include "sm/layout.h"
#include "sm/settings.h"
#include "sm/steps.h"
#include "sm/switches.h"

static uint32_t lid_count(const Sm *sm)
{
    return (sm->lft_top / LFT_BLOCK_LIDS + 1U) * LFT_BLOCK_LIDS;
}

SmpData lft_planned_block(const Switch *sw, unsigned block)
{
    unsigned lid = block * LFT_BLOCK_LIDS;
    const uint8_t *page = table_part(sw->lft_pages, lid / LFT_PAGE_LIDS);
    SmpData data;

    if (page)
        memcpy(data.bytes, page + lid % LFT_PAGE_LIDS, LFT_BLOCK_LIDS);
    else
        memset(data.bytes, LFT_NO_PORT, LFT_BLOCK_LIDS);
    return data;
}

static uint8_t *found_block(Node *node, unsigned block)
{
    return node_notes(node)->lft_found + block * LFT_BLOCK_LIDS;
}

static void note_found(Sm *sm, Node *node, unsigned block, const SmpData *data)
{
    NodeNotes *notes = node_notes(node);

    if (!notes->lft_found)
        notes->lft_found = g_malloc(lid_count(sm));
    memcpy(found_block(node, block), data->bytes, LFT_BLOCK_LIDS);
    bit_set(notes->lft_known, block, true);
}

static bool is_in_effect(const Switch *sw, unsigned block)
{
    return sw->info.settings.lft_top && block * LFT_BLOCK_LIDS <= sw->info.settings.lft_top;
}

void lft_remember(Sm *sm, Node *node, unsigned block)
{
    if (bit_is_set(node->sw->lft_held, block) && block < lft_blocks(sm, node->sw)) {
        SmpData data = lft_planned_block(node->sw, block);

        note_found(sm, node, block, &data);
    } else if (node->sw->lft_pages->len && is_in_effect(node->sw, block) && !node_notes(node)->is_dark) {
        /* It has missed a plan that the others follow, and may still send over a link that is about to return. */
        sm->opens_trunks_last = true;
    }
    bit_set(node->sw->lft_held, block, false);
}

/* The next block that is not known to be as planned. */
static bool next_block(Sm *sm, Node *node, unsigned *block)
{
    NodeNotes *notes = node_notes(node);
    unsigned count = is_mute(node->ports) ? 0 : lft_blocks(sm, node->sw);

    while (notes->cursor < count && bit_is_set(node->sw->lft_held, notes->cursor))
        notes->cursor += node->sw->lft_held[notes->cursor / 8] == UINT8_MAX ? 8 - notes->cursor % 8 : 1;
    *block = notes->cursor++;
    return *block < count;
}

bool lft_holds_entry(Node *node, uint16_t lid)
{
    const Switch *sw = node->sw;
    unsigned block = lid / LFT_BLOCK_LIDS;

    /* A block that is being changed keeps its other entries throughout. */
    return lid <= sw->info.settings.lft_top &&
           (bit_is_set(sw->lft_held, block) ||
            (bit_is_set(node_notes(node)->lft_known, block) && !node_notes(node)->is_dark &&
             node_notes(node)->lft_found[lid] == switch_route(sw, lid)));
}

static void take_block(Sm *sm, Node *node, const Smp *request, const SmpData *answer)
{
    unsigned block = request->modifier;
    SmpData planned = lft_planned_block(node->sw, block);
    const SmpData *held = request->method == UMAD_METHOD_SET ? &request->data : answer;

    bit_set(node_notes(node)->lft_known, block, false);
    if (!answer)
        return;
    if (memcmp(held, &planned, sizeof planned) == 0) {
        bit_set(node->sw->lft_held, block, true);
        touch_tables(sm, node);
    } else {
        sm->opens_trunks_last |= request->method == UMAD_METHOD_GET && !node_notes(node)->is_dark;
        note_found(sm, node, block, held);
    }
}

void lft_take_answer(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO)
        switch_take_answer(sm, port->node, request, answer);
    else if (answer || !switch_defers_block(sm, port->node, request))
        take_block(sm, port->node, request, answer);
}

static bool visit_to_read(Sm *sm, Node *node)
{
    unsigned block;

    if (node_notes(node)->lft_to_pave || !next_block(sm, node, &block) || !is_in_effect(node->sw, block))
        return false;
    if (!bit_is_set(node_notes(node)->lft_known, block))
        step_get(sm, node->ports, UMAD_SM_ATTR_LINEAR_FT, block);
    return true;
}

const Step step_read_lfts = {step_queue_switches, visit_to_read, lft_take_answer, NULL};

static bool has_known_block(Node *node)
{
    static const uint8_t none[LFT_MAX_BLOCKS / 8];
    const NodeNotes *notes = node_notes(node);

    return notes->lft_found && memcmp(notes->lft_known, none, sizeof none) != 0;
}

/* A switch that joins live routes starts with its own ports' entries, since the others must wait for their waves. */
static void withhold_onward_entries(const Node *node, SmpData *block)
{
    for (unsigned i = 0; i < LFT_BLOCK_LIDS; i++) {
        const Port *far = block->bytes[i] <= node->info.port_count ? node->ports[block->bytes[i]].peer : NULL;

        if (far && far->node->sw)
            block->bytes[i] = LFT_NO_PORT;
    }
}

void lft_write_block(Sm *sm, Node *node, unsigned block)
{
    SmpData data = lft_planned_block(node->sw, block);

    bit_set(node_notes(node)->lft_known, block, false);
    if (node_notes(node)->is_dark && sm->changes_live_routes)
        withhold_onward_entries(node, &data);
    step_set(sm, node->ports, UMAD_SM_ATTR_LINEAR_FT, block, &data);
}

static void begin_unused(Sm *sm)
{
    FOR_EACH_SWITCH (node, sm->fabric) {
        sm->changes_live_routes |= !node_notes(node)->is_dark && has_known_block(node);
        node_notes(node)->first_lft_top = node->sw->info.settings.lft_top;
    }
    step_queue_switches(sm);
}

/* No packet depends on these, so they need no order, and whatever they hold is simply replaced. */
static bool visit_to_write_unused(Sm *sm, Node *node)
{
    unsigned block;

    if (!next_block(sm, node, &block))
        return false;
    if (node_notes(node)->is_dark || block * LFT_BLOCK_LIDS > node_notes(node)->first_lft_top)
        lft_write_block(sm, node, block);
    return true;
}

const Step step_write_unused_lft_blocks = {begin_unused, visit_to_write_unused, lft_take_answer, NULL};

bool lft_is_written(const Sm *sm, Node *node)
{
    for (unsigned block = 0; block < lft_blocks(sm, node->sw); block++)
        if (!bit_is_set(node->sw->lft_held, block) && !bit_is_set(node_notes(node)->lft_known, block))
            return false;
    return true;
}

static void queue_switches_to_write(Sm *sm)
{
    FOR_EACH_SWITCH (node, sm->fabric)
        if (has_known_block(node) && !is_mute(node->ports))
            step_queue(sm, node);
}

static void plan_waves(Sm *sm)
{
    const Layout *layout = sm->layout;
    g_autoptr(RouteTables) wanted = layout_tables(layout, sm->lft_top);
    g_autoptr(GArray) present = g_array_new(FALSE, FALSE, sizeof(RouteBlock));

    for (uint32_t at = 0; at < layout->graph.switch_count; at++) {
        Node *node = layout->switches[at];
        const uint8_t *known = node_notes(node)->lft_known;

        for (unsigned block = 0, end = has_known_block(node) ? lid_count(sm) / LFT_BLOCK_LIDS : 0; block < end; block++)
            if (bit_is_set(known, block))
                g_array_append_val(present, ((RouteBlock){at, block, found_block(node, block)}));
    }
    sm->waves = route_waves_new(&(RouteChange){.graph = &layout->graph,
                                               .order = layout->order,
                                               .wanted = wanted,
                                               .present = (const RouteBlock *)present->data,
                                               .present_count = present->len,
                                               .is_cutover = sm->has_foreign_tables});
}

void lft_forget_waves(Sm *sm)
{
    g_clear_pointer(&sm->waves, route_waves_free);
}

static void begin_waves(Sm *sm)
{
    sm->wave = 0;
    sm->has_lost_switch = false;
    queue_switches_to_write(sm);
    if (sm->queue.length)
        plan_waves(sm);
}

static bool visit_in_wave(Sm *sm, Node *node)
{
    unsigned block;
    SmpData data;

    if (sm->wave >= route_waves_count(sm->waves) || !next_block(sm, node, &block))
        return false;
    if (!bit_is_set(node_notes(node)->lft_known, block))
        return true;
    SmpData planned = lft_planned_block(node->sw, block);

    memcpy(data.bytes, found_block(node, block), LFT_BLOCK_LIDS);
    if (route_waves_advance(sm->waves, sm->wave, node_notes(node)->index, block, planned.bytes, data.bytes))
        step_set(sm, node->ports, UMAD_SM_ATTR_LINEAR_FT, block, &data);
    return true;
}

static void end_wave(Sm *sm)
{
    if (!sm->waves || ++sm->wave >= route_waves_count(sm->waves)) {
        lft_forget_waves(sm);
    } else if (sm->has_lost_switch) { /* The next wave counts on this one, so a new survey comes first. */
        sm->wants_plan = true;
        job_skip_to(sm, &step_finish);
    } else {
        queue_switches_to_write(sm);
    }
}

const Step step_write_lft_waves = {begin_waves, visit_in_wave, lft_take_answer, end_wave};
