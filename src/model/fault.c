#include "model/fault.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/text.h"

#define CRITICAL SEVERITY_CRITICAL, false
#define HOLDS_UP SEVERITY_CRITICAL, true
#define WARNING SEVERITY_WARNING, false
#define INFO SEVERITY_INFO, false

/* clang-format off */
const FaultInfo fault_kinds[] = {
    [FAULT_OWN_LINK_DOWN] = {"own_link_down", HOLDS_UP,
        "this member's own link is down or its switch does not answer"},
    [FAULT_SWITCH_VANISHED] = {"switch_vanished", CRITICAL,
        "{guid} \"{name}\": the switch has vanished; check its power and cables, or dismiss it"},
    [FAULT_LINK_VANISHED] = {"link_vanished", WARNING,
        "{port}: the link to \"{name}\" port {number} has vanished; check the cable, or dismiss it"},
    [FAULT_FAR_END_SILENT] = {"far_end_silent", WARNING,
        "{port}: the link is up but the far end does not answer; check that node, or for an M_Key that is not known "
        "here"},
    [FAULT_DUPLICATE_GUID] = {"duplicate_guid", CRITICAL,
        "{port}: the far end has a GUID that is in use elsewhere, and is left out; replace or reflash it"},
    [FAULT_BAD_NODE_INFO] = {"bad_node_info", CRITICAL,
        "{port}: the far end gives a GUID of 0 or an impossible port, and is left out; check its firmware"},
    [FAULT_SMALL_TABLE] = {"small_table", CRITICAL,
        "{port}: the switch at the far end has too small a table for the LIDs in use, and is left out"},
    [FAULT_PORT_INFO_REFUSED] = {"port_info_refused", CRITICAL,
        "{port}: the switch refuses to tell of this port, so its link is not used; check the firmware"},
    [FAULT_TOO_FAR] = {"too_far", CRITICAL,
        "{port}: the far end is beyond the 63 hops of a directed route, and is left out"},
    [FAULT_UNKNOWN_M_KEY] = {"unknown_m_key", WARNING,
        "{port}: has an M_Key that is not known here; it is adopted when the key's lease ends, or after a reboot"},
    [FAULT_PORT_SILENT] = {"port_silent", WARNING,
        "{port}: does not answer; it keeps its LID and routes, and is asked again with each sweep"},
    [FAULT_WOULD_LOSE_KEY] = {"would_lose_key", HOLDS_UP,
        "{port}: would lose a P_Key that it uses, since its table or its switch port's is too small, so the takeover "
        "has stopped; take it out of some partitions, or set part_enforce off"},
    [FAULT_NO_LID] = {"no_lid", CRITICAL,
        "{port}: no LID is left for it; lower the LMC or remove the switch with the smallest table"},
    [FAULT_LINK_ISOLATED] = {"link_isolated", INFO,
        "{port}: isolated by an operator; qsmctl port release puts it back in the routes"},
    [FAULT_LINK_FLAPS] = {"link_flaps", WARNING,
        "{port}: the link flaps, and is left out of the routes until it stays up; reseat or replace the cable"},
    [FAULT_TRAP_FLOOD] = {"trap_flood", WARNING,
        "{port}: sends a flood of traps; check its cables and error counters"},
    [FAULT_LINK_SLOW] = {"link_slow", WARNING,
        "{port}: the link runs below the speed or width that both ends have enabled; reseat or replace the cable"},
    [FAULT_KEYS_DROPPED] = {"keys_dropped", WARNING,
        "{port}: accepts P_Keys but does not keep them all; check its firmware"},
    [FAULT_LINK_INACTIVE] = {"link_inactive", WARNING,
        "{port}: the link is up but could not be made Active; see the log for refused SMPs"},
    [FAULT_NO_ENFORCEMENT] = {"no_enforcement", WARNING,
        "{number} switch ports do not enforce partitions, so only their hosts' own adapters do; check the firmware"},
    [FAULT_TOO_MANY_VLS] = {"too_many_vls", INFO,
        "{number} ports run more VLs than max_op_vls allows, since a change would cut their traffic; reset their "
        "links when that suits"},

    [FAULT_NO_ACTIVE_HOST] = {"no_active_host", HOLDS_UP,
        "{ports}: no host could be made Active; see the master's log for refused SMPs"},
    [FAULT_OWN_PORT_INACTIVE] = {"own_port_inactive", HOLDS_UP,
        "the master's own port could not be made Active, so no host reaches the SA; see its log for refused SMPs, or "
        "run qsmctl failover"},
    [FAULT_HOSTS_REFUSE_SETS] = {"hosts_refuse_sets", WARNING,
        "{ports}: the P_Keys, the SA's address or a ClientReregister have not been taken; see the master's log for "
        "refused SMPs, and check the firmware"},
    [FAULT_SWITCHES_LACK_TABLES] = {"switches_lack_tables", HOLDS_UP,
        "{ports}: unicast or multicast routes have not been taken; see the master's log for refused SMPs, and check "
        "the firmware"},
    [FAULT_ADAPTIVE_ROUTING] = {"adaptive_routing", HOLDS_UP,
        "{ports}: the takeover has stopped, since {finding}; {remedy}"},
    [FAULT_VIRTUAL_PORTS] = {"virtual_ports", HOLDS_UP,
        "{ports}: the takeover has stopped, since {finding}; {remedy}"},
    [FAULT_VIRTUAL_LIDS] = {"virtual_lids", HOLDS_UP,
        "{ports}: the takeover has stopped, since {finding}; {remedy}"},
    [FAULT_KEY_AWAITED] = {"key_awaited", WARNING,
        "{port}: waits for a P_Key that a port of a removed partition may still hold; fix or unplug the ports that do "
        "not take their keys"},
    [FAULT_KEYS_DIFFER] = {"keys_differ", WARNING,
        "{port}: {difference}"},
    [FAULT_KEYS_AS_FOUND] = {"keys_as_found", HOLDS_UP,
        "{ports}: P_Keys are left as they were found, since the running fabric did not match {policy and remedy} run "
        "qsmctl recover --trust-policy"},
    [FAULT_KEYS_HELD_BACK] = {"keys_held_back", HOLDS_UP,
        "{ports}: P_Keys are withheld, since this master's policy may be out of date; restore the quorum, or run "
        "qsmctl recover --trust-policy"},
    [FAULT_PORT_LACKS_KEY_ROOM] = {"port_lacks_key_room", WARNING,
        "{port}: its P_Key table, or its switch port's, is too small for its partitions, so it lacks some; take it "
        "out of some partitions"},
    [FAULT_KEYS_LACK_ROOM] = {"keys_lack_room", HOLDS_UP,
        "{ports}: P_Keys are withheld, since these ports' tables, or their switch ports', are too small for their "
        "partitions; take them out of some partitions"},
    [FAULT_FOREIGN_SM] = {"foreign_sm", INFO,
        "{port}: runs another subnet manager, which gets the role if it outranks the master"},
    [FAULT_FOREIGN_SM_BARRED] = {"foreign_sm_barred", WARNING,
        "{port}: runs a subnet manager that is not allowed to take the role, since the policy isolates; stop it, or "
        "add its port's GUID to allowed_sm_guids"},
    [FAULT_NO_M_KEY] = {"no_m_key", INFO,
        "the policy isolates, but no hidden M_Key guards the ports, so root on any host can rewrite the partitions; "
        "{remedy}"},

    /* The SA's. A {refusal} names the ports, and for a join the group and the partition too. */
    [FAULT_NO_BROADCAST_GROUP] = {"no_broadcast_group", WARNING,
        "{refusal} it has no broadcast group; {remedy}"},
    [FAULT_JOIN_RATE] = {"join_rate", WARNING,
        "{refusal} the link is slower than the group's {rate} Gb/s; fix the link, or lower the group's rate"},
    [FAULT_JOIN_MTU] = {"join_mtu", WARNING,
        "{refusal} the link's MTU is below the group's {mtu}; lower the group's mtu"},
    [FAULT_JOIN_PARAMETERS] = {"join_parameters", WARNING,
        "{refusal} the join asks for another {parameter} than the group has; give an IPoIB group the parameters of "
        "its broadcast group, or correct the program that asks"},
    [FAULT_JOIN_PORT_LIMIT] = {"join_port_limit", WARNING,
        "{refusal} a port may join only {limit} groups; stop the program that joins so many, also for aliases and "
        "other ports"},
    [FAULT_JOIN_SA_LIMIT] = {"join_sa_limit", WARNING,
        "{refusal} what is left of the SA's {limit} memberships is kept for ports that have few; stop the programs "
        "that join so many: {port} has joined the most"},
    [FAULT_SERVICE_PORT_LIMIT] = {"service_port_limit", WARNING,
        "{refusal} refused a service, since a port may register only {limit}; stop the program that registers so many"},
    [FAULT_SERVICE_SA_LIMIT] = {"service_sa_limit", WARNING,
        "{refusal} refused a service, since what is left of the SA's {limit} is kept for ports that have few; delete "
        "some: {port} has registered the most"},
    [FAULT_SUBSCRIPTION_LIMIT] = {"subscription_limit", WARNING,
        "{refusal} refused a subscription, since a port may have only {limit}; stop the program that subscribes so "
        "often"},
    [FAULT_MLIDS_RESERVED] = {"mlids_reserved", WARNING,
        "{refusal} the MLIDs that are still free are kept for other partitions; stop the program that creates so many "
        "groups: {port} has joined the most"},
    [FAULT_MULTICAST_TABLES_FULL] = {"multicast_tables_full", WARNING,
        "{refusal, if any}the multicast tables are full, with the {number} MLIDs that the smallest switch holds"
        "{what is missing}; configure fewer groups, or stop the programs that create them{who has the most}"},
    [FAULT_GROUPS_NOT_CREATED] = {"groups_not_created", SEVERITY_WARNING, true,
        "{partition} lacks a group whose MGID another partition names too; give each MGID to one partition"},
};
/* clang-format on */
G_STATIC_ASSERT(G_N_ELEMENTS(fault_kinds) == FAULT_KINDS);

const char *severity_name(Severity severity)
{
    static const char *const names[] = {"critical", "warning", "info"};

    return names[severity];
}

uint32_t fault_id_parse(const char *text)
{
    guint64 id;

    return g_ascii_string_to_unsigned(text, 16, 1, UINT32_MAX, &id, NULL) ? (uint32_t)id : 0;
}

Fault fault_of(FaultKind kind)
{
    return (Fault){kind, .severity = fault_kinds[kind].severity, .holds_up = fault_kinds[kind].holds_up};
}

static void clear_fault(void *fault)
{
    g_free(((Fault *)fault)->text);
}

Fault *fault_copy(const Fault *raised)
{
    Fault *copy = g_atomic_rc_box_dup(sizeof *copy, (Fault *)raised);

    copy->text = g_strdup(raised->text);
    return copy;
}

void fault_unref(void *fault)
{
    g_atomic_rc_box_release_full(fault, clear_fault);
}

GPtrArray *faults_new(void)
{
    return g_ptr_array_new_with_free_func(fault_unref);
}

void faults_add(GPtrArray *faults, const Fault *raised)
{
    g_ptr_array_add(faults, g_atomic_rc_box_acquire((Fault *)raised));
}

const Fault *faults_find(const GPtrArray *faults, uint32_t id)
{
    for (unsigned i = 0; id && i < faults->len; i++) {
        const Fault *fault = faults->pdata[i];

        if (fault->id == id || fault->former_id == id)
            return fault;
    }
    return NULL;
}

static uint32_t id_of(const Fault *fault)
{
    g_autofree char *identity =
        g_strdup_printf("%s %" PRIx64 " %u %x %s", fault_kinds[fault->kind].name, fault->node_guid, fault->port,
                        fault->scope, severity_name(fault->severity));

    return MAX((uint32_t)XXH3_64bits(identity, strlen(identity)), 1);
}

uint32_t fault_former_id(const char *text)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digest[2 * sizeof(uint32_t)] = 0;
    return MAX(fault_id_parse(digest), 1);
}

static void raise_with(GPtrArray *faults, Fault fault, const char *filling, va_list others)
{
    GString *text = g_string_new(NULL);
    const char *rest = fault_kinds[fault.kind].sentence;

    for (const char *blank; (blank = strchr(rest, '{')); rest = strchr(blank, '}') + 1) {
        g_assert_nonnull(filling);
        g_string_append(g_string_append_len(text, rest, blank - rest), filling);
        filling = va_arg(others, const char *);
    }
    g_assert_null(filling);
    fault.text = g_string_free(g_string_append(text, rest), FALSE);
    fault.id = id_of(&fault);
    fault.former_id = fault.kind < FAULT_KINDS_OF_0_2 ? fault_former_id(fault.text) : 0;
    g_ptr_array_add(faults, g_atomic_rc_box_dup(sizeof fault, &fault));
}

void fault_raise(GPtrArray *faults, Fault fault, ...)
{
    va_list fillings;

    va_start(fillings, fault);
    const char *first = va_arg(fillings, const char *);

    raise_with(faults, fault, first, fillings);
    va_end(fillings);
}

void fault_raise_at(GPtrArray *faults, FaultKind kind, const Port *port, ...)
{
    g_autofree char *name = text_printable(port->node->description);
    g_autofree char *label =
        g_strdup_printf("0x%016" PRIx64 " \"%s\" port %u", port->node->info.guid, name, port->number);
    Fault fault = fault_of(kind);
    va_list fillings;

    fault.node_guid = port->node->info.guid;
    fault.port = port->number;
    va_start(fillings, port);
    raise_with(faults, fault, label, fillings);
    va_end(fillings);
}
