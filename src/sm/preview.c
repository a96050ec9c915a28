#include "sm/preview.h"
#include "sm/m_keys.h"

#include "sm/pkeys.h"
#include "sm/report.h"
#include "sm/settings.h"
#include "sm/steps.h"

enum { EXAMPLES = 10 };

void preview_note(Sm *sm, FindingKind kind, const Port *port, const char *format, ...)
{
    Findings *findings = &sm->preview->findings[kind];
    va_list arguments;

    if (findings->count++ >= EXAMPLES)
        return;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(findings->examples, port_sentence(port, text));
}

static void compare_pkeys(Sm *sm, Port *port)
{
    const uint16_t *found = port_notes(port)->found_pkeys;
    g_autofree uint16_t *planned = found ? pkeys_as_planned(sm, port) : NULL;

    for (unsigned i = 0; found && i < pkey_blocks(sm, port) * PKEY_BLOCK_KEYS; i++)
        if (found[i] != planned[i])
            preview_note(sm, FINDING_PKEY, port, "P_Key index %u would go from 0x%04x to 0x%04x", i, found[i],
                         planned[i]);
}

static const char *enforcement_name(const PortSettings *settings)
{
    static const char *const names[2][2] = {{"off", "out"}, {"in", "both"}};

    return names[settings->enforces_inbound][settings->enforces_outbound];
}

/* By the names of their options, and without their values, since one is a secret. */
static void compare_other_settings(Sm *sm, const Port *port, const PortSettings *now, const PortSettings *then)
{
    const struct {
        const char *name;
        bool differs;
    } fields[] = {
        {"the port's state", port->peer && port->info.state != PORT_ACTIVE},
        {"m_key", port->guid && m_key_would_change(sm, port)},
        {"m_key_lease_period", now->m_key_lease != then->m_key_lease},
        {"m_key_protection_level", now->m_key_protection != then->m_key_protection},
        {"subnet_prefix", now->gid_prefix != then->gid_prefix},
        {"subnet_timeout", now->subnet_timeout != then->subnet_timeout},
        {"head_of_queue_lifetime", now->head_of_queue_life != then->head_of_queue_life},
        {"vl_stall_count", now->vl_stall_count != then->vl_stall_count},
        {"local_phy_errors_threshold", now->physical_error_threshold != then->physical_error_threshold},
        {"overrun_errors_threshold", now->overrun_threshold != then->overrun_threshold},
        {"qos_high_limit", now->vl_high_limit != then->vl_high_limit},
        {"the enabled widths or speeds", memcmp(&now->enabled, &then->enabled, sizeof now->enabled) != 0},
    };
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i].differs)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", fields[i].name);
    if (names->len)
        preview_note(sm, FINDING_SETTING, port, "%s would change", names->str);
}

static void compare_settings(Sm *sm, const Port *port)
{
    PortSettings now = port->info.settings, then = port_settings_wanted(sm, port);

    if (now.lid != then.lid || now.lmc != then.lmc)
        preview_note(sm, FINDING_LID, port, "LID %u with LMC %u would become LID %u with LMC %u", now.lid, now.lmc,
                     then.lid, then.lmc);
    if (enforcement_name(&now) != enforcement_name(&then))
        preview_note(sm, FINDING_ENFORCEMENT, port, "enforcement would go from %s to %s", enforcement_name(&now),
                     enforcement_name(&then));
    if (now.sm_sl != then.sm_sl)
        preview_note(sm, FINDING_SL, port, "the SL toward the SM would go from %u to %u", now.sm_sl, then.sm_sl);
    compare_other_settings(sm, port, &now, &then);
}

static void compare_ports(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            if ((!port->guid && !port->peer) || is_mute(port))
                continue;
            compare_pkeys(sm, port);
            compare_settings(sm, port);
        }
    }
}

const Step step_preview_ports = {.begin = compare_ports};

static bool visit_for_routes(Sm *sm, Node *node)
{
    unsigned block = node_notes(node)->cursor++;

    if (block >= lft_blocks(sm, node->sw) || is_mute(node->ports))
        return false;
    step_get(sm, node->ports, UMAD_SM_ATTR_LINEAR_FT, block);
    return true;
}

static void compare_routes(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    const Switch *sw = port->node->sw;

    for (unsigned i = 0; answer && i < LFT_BLOCK_LIDS; i++) {
        uint16_t lid = (uint16_t)(request->modifier * LFT_BLOCK_LIDS + i);
        uint8_t now = lid <= sw->info.settings.lft_top ? answer->bytes[i] : LFT_NO_PORT;

        if (fabric_port_by_lid(sm->fabric, lid) && now != switch_route(sw, lid))
            preview_note(sm, FINDING_ROUTE, port, "the route to LID %u would go from port %u to port %u", lid, now,
                         switch_route(sw, lid));
    }
}

const Step step_preview_routes = {step_queue_switches, visit_for_routes, compare_routes, NULL};
