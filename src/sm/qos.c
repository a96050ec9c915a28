#include "sm/qos.h"

#include "sm/preview.h"
#include "sm/qos_plan.h"
#include "sm/steps.h"

static uint8_t switch_port(const Port *port)
{
    return port->node->sw ? port->number : 0;
}

static bool planned_table(const Sm *sm, const Port *port, const Smp *request, SmpData *table)
{
    if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE)
        return qos_planned_sl2vl(sm, port, sl2vl_modifier_input(request->modifier), table);
    return qos_planned_arbitration(sm, port, arbitration_modifier_block(request->modifier), table);
}

bool qos_table_is_as_planned(const Sm *sm, const Port *port, const Smp *request, const SmpData *answer)
{
    SmpData planned;

    if (!planned_table(sm, port, request, &planned))
        return true;
    if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE)
        return memcmp(planned.bytes, answer->bytes, SL2VL_BYTES) == 0;
    return arbitration_equal(&planned, answer,
                             qos_arbitration_entries(port, arbitration_modifier_block(request->modifier)));
}

/* A port's items are its arbitration blocks and then its inputs. */
static void ask_item(Sm *sm, Port *port, unsigned item)
{
    Smp request = {.attribute = UMAD_SM_ATTR_VL_ARB_TABLE,
                   .modifier = arbitration_modifier(ARBITRATION_LOW_BLOCK + item, switch_port(port))};
    SmpData planned;

    if (item >= ARBITRATION_BLOCKS)
        request = (Smp){.attribute = UMAD_SM_ATTR_SLVL_TABLE,
                        .modifier = sl2vl_modifier((uint8_t)(item - ARBITRATION_BLOCKS), switch_port(port))};
    if (planned_table(sm, port, &request, &planned))
        step_get(sm, port, request.attribute, request.modifier);
}

void ask_qos_sample(Sm *sm, Port *port)
{
    for (unsigned item = 0; item <= ARBITRATION_BLOCKS; item++)
        ask_item(sm, port, item);
}

static bool is_pending(Port *port)
{
    return port->qos_plan && !port->has_qos && !is_mute(port);
}

/* On a link that carries nothing yet, one Set is much cheaper than finding out whether it is needed. */
static bool sets_all_inputs(const Sm *sm, const Port *port)
{
    return switch_port(port) && port->node->sw->info.can_map_all_inputs && port->info.state != PORT_ACTIVE &&
           sm->duty != SM_OBSERVE;
}

static void begin(Sm *sm)
{
    if (sm->policy.options.qos)
        step_queue_unsettled(sm);
}

static bool visit(Sm *sm, Node *node)
{
    NodeNotes *notes = node_notes(node);
    unsigned items = ARBITRATION_BLOCKS + (node->sw ? node->info.port_count + 1U : 1);
    unsigned number = notes->cursor / items, item = notes->cursor++ % items;

    if (number > node->info.port_count)
        return false;
    Port *port = &node->ports[number];
    SmpData table;

    if (is_pending(port) && (item < ARBITRATION_BLOCKS || !sets_all_inputs(sm, port))) {
        ask_item(sm, port, item);
        return true;
    }
    if (is_pending(port) && qos_planned_sl2vl(sm, port, 0, &table))
        step_set(sm, port, UMAD_SM_ATTR_SLVL_TABLE, sl2vl_modifier_for_all_inputs(port->number), &table);
    notes->cursor = (number + 1) * items;
    return true;
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    SmpData planned;

    if (request->method == UMAD_METHOD_SET && !is_mute(port))
        port_notes(port)->drops_qos |= !answer || !qos_table_is_as_planned(sm, port, request, answer);
    if (!answer || request->method == UMAD_METHOD_SET || qos_table_is_as_planned(sm, port, request, answer))
        return;
    planned_table(sm, port, request, &planned);
    if (sm->duty != SM_OBSERVE)
        step_set(sm, port, request->attribute, request->modifier, &planned);
    else if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE)
        preview_note(sm, FINDING_SL, port, "the SL-to-VL table for input %u would change",
                     sl2vl_modifier_input(request->modifier));
    else
        preview_note(sm, FINDING_SL, port, "block %u of VL arbitration would change",
                     arbitration_modifier_block(request->modifier));
}

/* A refusal is logged, but does not keep the link from going Active: QoS isolates nobody. */
static void drained(Sm *sm)
{
    if (!sm->policy.options.qos)
        return;
    FOR_EACH_IN (node, sm->unsettled) {
        FOR_EACH_PORT (port, node) {
            if (is_pending(port)) {
                port->has_qos = true;
                touch(sm, node);
            }
        }
    }
}

const Step step_write_qos = {begin, visit, answered, drained};
