/* The promises, checked as the run goes: at each MAD that a member sends, each Set that lands, and after each step. */
#include <infiniband/umad_sa_mcm.h>

#include "base/message.h"
#include "cluster/state.h"
#include "db/groups.h"
#include "fabric/breach.h"
#include "proto/records.pb-c.h"

enum {
    LATE_US = 200 * US_PER_MS,    /* An SMP's timeout. */
    AUDIT_US = 20000 * US_PER_MS, /* For one round of these small fabrics. */
    FIRST_RESERVED_LID = 512,
    REBOOT_UNSEEN_US = 1000 * US_PER_MS, /* An SMP is retried for this long. */
    /* For two masters that can reach each other again to find that out, and for the one left to rewrite the tables. */
    MEETING_US = 12000 * US_PER_MS,
};

static bool is_excused(const Sim *sim)
{
    return sim->is_apart || agenda_now(sim->agenda) < sim->apart_until_us;
}

static bool has_cable_path(const FabPort *from, const FabPort *to)
{
    uint8_t path[64];

    return from && to && fab_directed_route(from, to, path) >= 0;
}

static bool has_usable_port(const Process *process)
{
    return process->port && fab_port_view(process->port).state > FAB_DOWN;
}

/* A port that leaves the fabric leaves its groups. So does one that the member who is master cannot reach, but its host
 * must then be told: see beliefs.c. */
static void forget_joins_of_lost_hosts(Sim *sim)
{
    for (unsigned host = 0; host < sim->hosts->len; host++) {
        bool is_lost = fab_port_view(sim_host(sim, host)).state == FAB_DOWN;

        for (unsigned i = 0; i < sim->setup.members; i++)
            is_lost |=
                has_usable_port(&sim->processes[i]) && !has_cable_path(sim->processes[i].port, sim_host(sim, host));
        for (unsigned group = 0; is_lost && group < SIM_GROUPS; group++)
            if (sim->joins[host][group] != JOIN_UNUSED)
                sim->joins[host][group] = JOIN_OVER;
    }
}

void checks_review_reach(Sim *sim)
{
    bool is_apart = false;

    for (unsigned a = 0; a < sim->setup.members; a++) {
        for (unsigned b = 0; b < a; b++) {
            const Process *first = &sim->processes[a], *second = &sim->processes[b];

            is_apart |= first->member && second->member && first->port && second->port &&
                        !ethernet_joins(sim->ethernet, a, b) &&
                        !(first->client && second->client && has_cable_path(first->port, second->port));
        }
    }
    if (sim->is_apart && !is_apart)
        sim->apart_until_us = agenda_now(sim->agenda) + MEETING_US;
    sim->is_apart = is_apart;
    forget_joins_of_lost_hosts(sim);
}

void sim_reboot_switch(Sim *sim, FabNode *node, int down_ms)
{
    sim_note(sim, "%s reboots", fab_node_name(node));
    fab_node_reboot(node, down_ms * FAB_MS);
    checks_note_power_loss(sim, fab_port(node, 0));
    sim->rebooted_us = agenda_now(sim->agenda) + down_ms * FAB_MS;
    checks_review_reach(sim);
    sim_run_ms(sim, down_ms + 1);
    checks_review_reach(sim);
}

void sim_switch_off(Sim *sim, FabNode *node)
{
    sim_note(sim, "%s is switched off", fab_node_name(node));
    checks_note_power_loss(sim, fab_port(node, fab_node_type(node) != FAB_SWITCH));
    fab_node_reboot(node, FAB_NEVER);
    checks_review_reach(sim);
}

void sim_switch_on(Sim *sim, FabNode *node)
{
    sim_note(sim, "%s is switched on", fab_node_name(node));
    fab_node_reboot(node, 0);
    if (fab_node_type(node) == FAB_SWITCH)
        sim->rebooted_us = agenda_now(sim->agenda);
    checks_review_reach(sim);
}

void sim_note_bounce(Sim *sim)
{
    sim->bounced_us = agenda_now(sim->agenda);
}

void sim_excuse_lids(Sim *sim)
{
    sim->may_change_lids = true;
}

static void check_one_writer(Process *process)
{
    Sim *sim = process->sim;
    uint64_t tenure = process->device.fence.token;

    if (sim->writer && sim->writer != process && process->overtaken_tenure == tenure && !is_excused(sim))
        sim_fail(sim, "two writers: %s writes again after %s has", process->name, sim->writer->name);
    for (const Process *other = sim->processes; other < sim->processes + sim->setup.members; other++)
        if (other != process && other->client && other->device.fence.until_ms > process_now_ms(other) &&
            !is_excused(sim))
            sim_fail(sim, "two writers: %s writes while %s still may", process->name, other->name);
    if (sim->writer && sim->writer != process && !is_excused(sim))
        sim->writer->overtaken_tenure = sim->writer_term;
    sim->writer = process;
    sim->writer_term = tenure;
    process->overtaken_tenure = UINT64_MAX;
}

static void check_join(Process *process, const struct umad_sa_mcmember_record *record)
{
    Sim *sim = process->sim;
    const DbView *committed = journal_committed(process->member->journal);
    unsigned group = record->mgid[15];
    uint8_t mgid[16];
    uint64_t guid;
    Group stored;

    group_mgid(group, mgid);
    if (group >= SIM_GROUPS || memcmp(mgid, record->mgid, sizeof mgid) != 0)
        return;
    memcpy(&guid, record->portgid + 8, sizeof guid);

    bool is_committed = db_group_get(committed, gid_of_bytes(mgid), &stored) &&
                        db_member_get(committed, &stored, be64toh(guid)).join_state;

    for (unsigned host = 0; host < sim->hosts->len; host++) {
        if (fab_port_view(sim_host(sim, host)).guid != be64toh(guid) || sim->joins[host][group] != JOIN_ASKED)
            continue;
        if (!is_committed && !journal_is_holding_over(process->member->journal))
            sim_fail(sim, "%s acknowledges host %u's join before it is committed", process->name, host);
        sim->joins[host][group] = is_committed ? JOIN_COMMITTED : JOIN_HELD_OVER;
    }
    forget_joins_of_lost_hosts(sim);
}

static void note_founding(Process *writer)
{
    Sim *sim = writer->sim;

    sim->has_committed_sweep |= db_get(journal_committed(writer->member->journal), DB_KEY(DB_SWEEP, 0)) != NULL;
    sim->has_lone_founder |= !sim->has_committed_sweep;
}

void check_send(Process *process, const MadBuffer *mad)
{
    const struct umad_sa_packet *packet = (const struct umad_sa_packet *)mad->mad;
    const struct umad_hdr *header = &packet->mad_hdr;
    bool is_sa = header->mgmt_class == UMAD_CLASS_SUBN_ADM;
    bool is_set = !is_sa && header->method == UMAD_METHOD_SET && be16toh(header->attr_id) != UMAD_SM_ATTR_SM_INFO;

    trace_mix(process->sim, mad->mad, mad->size);
    process->sets += is_set;
    process->sim->pkey_sets += is_set && be16toh(header->attr_id) == UMAD_SM_ATTR_PKEY_TABLE;
    if (is_set)
        note_founding(process);
    if (is_set || is_sa)
        check_one_writer(process);
    if (is_sa && header->method == UMAD_METHOD_GET_RESP && !header->status &&
        be16toh(header->attr_id) == UMAD_SA_ATTR_MCMEMBER_REC)
        check_join(process, (const struct umad_sa_mcmember_record *)packet->data);
}

static bool writer_holds_over_without_lid(const Sim *sim, const FabPort *port)
{
    return sim->writer && sim->writer->member && journal_is_holding_over(sim->writer->member->journal) &&
           !db_get(journal_committed(sim->writer->member->journal), DB_KEY(DB_LID, fab_port_view(port).guid));
}

/* A device forgets its LID when it loses power. A master with no quorum may have missed the record of it, or have
 * taken the only one with it. Its choice is from the reserved range, and its successor may be the one to write it. */
static bool may_not_know_lid(const Sim *sim, const FabPort *port)
{
    bool is_inherited = fab_port_view(port).lid >= FIRST_RESERVED_LID && sim->writer && sim->writer->member &&
                        !journal_is_holding_over(sim->writer->member->journal);

    return g_hash_table_contains(sim->rebooted, fab_port_node(port)) &&
           (is_inherited || writer_holds_over_without_lid(sim, port) ||
            g_hash_table_contains(sim->held_over_lids, port));
}

static gboolean is_lid_committed(void *port, void *value G_GNUC_UNUSED, void *user)
{
    const Sim *sim = user;
    scoped_message Pb__Lid *record = db_get_message(journal_committed(sim->writer->member->journal),
                                                    DB_KEY(DB_LID, fab_port_view(port).guid), &pb__lid__descriptor);

    return record && record->lid == GPOINTER_TO_UINT(g_hash_table_lookup(sim->lids, port));
}

static bool has_committed_lids(const Process *process)
{
    return process && process->member && db_get(journal_committed(process->member->journal), DB_KEY(DB_ROUTING, 0));
}

static bool has_copied_nothing(const Process *process)
{
    return process && process->member && !role_epoch(process->member->role);
}

void checks_forget_lid(Sim *sim, FabPort *port)
{
    g_hash_table_remove(sim->lid_owners, g_hash_table_lookup(sim->lids, port));
    g_hash_table_remove(sim->lids, port);
    if (host_number(sim, port) >= 0)
        memset(sim->places[host_number(sim, port)], 0, sizeof *sim->places);
}

/* Before a cluster's first commit of LIDs, the port itself is the only lasting record of its own. */
void checks_note_power_loss(Sim *sim, FabPort *port)
{
    g_hash_table_add(sim->rebooted, fab_port_node(port));
    for (unsigned i = 0; i < sim->setup.members; i++)
        sim->has_committed_lids |= has_committed_lids(&sim->processes[i]);
    if (!sim->has_committed_lids)
        checks_forget_lid(sim, port);
}

static void check_lid(Sim *sim, FabPort *port)
{
    unsigned lid = fab_port_view(port).lid, first = GPOINTER_TO_UINT(g_hash_table_lookup(sim->lids, port));
    FabPort *owner = g_hash_table_lookup(sim->lid_owners, GUINT_TO_POINTER(lid));
    const char *name = fab_node_name(fab_port_node(port));

    if (!lid)
        return;
    /* Until a cluster has given out its first LIDs, each island has the whole space. So has a member that is left alone
     * before it has copied anything. */
    if ((sim->is_apart || sim->setup.founders < sim->setup.members || has_copied_nothing(sim->writer)) && sim->writer &&
        sim->writer->member && !has_committed_lids(sim->writer))
        sim->may_change_lids = true;
    sim->has_committed_lids |= has_committed_lids(sim->writer);
    if (!sim->may_change_lids && first && first != lid && !may_not_know_lid(sim, port))
        sim_fail(sim, "%s's LID changes from %u to %u", name, first, lid);
    if (!sim->may_change_lids && owner && owner != port)
        sim_fail(sim, "%s gets LID %u, which belongs to %s", name, lid, fab_node_name(fab_port_node(owner)));
    if (!first && writer_holds_over_without_lid(sim, port))
        g_hash_table_add(sim->held_over_lids, port);
    g_hash_table_remove(sim->lid_owners, GUINT_TO_POINTER(first));
    g_hash_table_insert(sim->lids, port, GUINT_TO_POINTER(lid));
    g_hash_table_insert(sim->lid_owners, GUINT_TO_POINTER(lid), port);
}

/* A key that the port holds already is no widening, though it may be on its way out. */
static void check_pkeys(Sim *sim, FabPort *port)
{
    FabPortView view = fab_port_view(port);
    GBytes *before = g_hash_table_lookup(sim->pkeys, port);
    const uint16_t *held = before ? g_bytes_get_data(before, NULL) : NULL;

    for (unsigned i = 0; i < view.pkey_count; i++)
        if (!(held && held[i] == view.pkeys[i]) && !tenants_allow(sim, port, view.pkeys[i]))
            sim_fail(sim, "%s gets P_Key 0x%04x, which the policy does not give it", fab_node_name(fab_port_node(port)),
                     view.pkeys[i]);
    g_hash_table_insert(sim->pkeys, port, g_bytes_new(view.pkeys, view.pkey_count * sizeof *view.pkeys));
}

/* No manager can defend a table against a write that arrives after it was given up for lost. The audit mends it. */
static void note_lateness(Sim *sim, const FabSet *set)
{
    if (agenda_now(sim->agenda) - set->sent_us <= LATE_US)
        return;
    sim_note(sim, "a late Set lands on a table of %s", fab_node_name(fab_port_node(set->port)));
    sim->overtaken_until_us = agenda_now(sim->agenda) + AUDIT_US;
}

/* The port holds its keys from the stranger now, and a master may take the indexes as it finds them. */
static void note_strangers_table(Sim *sim, FabPort *port)
{
    FabPortView view = fab_port_view(port);

    g_hash_table_insert(sim->pkeys, port, g_bytes_new(view.pkeys, view.pkey_count * sizeof *view.pkeys));
    memset(sim->places[host_number(sim, port)], 0, sizeof *sim->places);
}

static void on_set(void *user, const FabSet *set)
{
    Sim *sim = user;
    FabNode *node = fab_port_node(set->port);
    bool is_switch = fab_node_type(node) == FAB_SWITCH;

    if (set->sender && g_str_equal(fab_process_name(set->sender), FAB_FOREIGN_SM)) {
        if (set->attribute == UMAD_SM_ATTR_PKEY_TABLE)
            note_strangers_table(sim, set->port);
        return;
    }
    if (set->attribute == UMAD_SM_ATTR_PORT_INFO) {
        FabPort *end = is_switch ? fab_port(node, 0) : set->port;

        check_lid(sim, end);
        secrets_learn(sim, fab_port_view(end).mkey, end);
    }
    /* A host that reboots has the full default key from the factory, and gains it when its port is made Active. */
    if (!is_switch && (set->attribute == UMAD_SM_ATTR_PKEY_TABLE ||
                       (set->attribute == UMAD_SM_ATTR_PORT_INFO && fab_port_view(set->port).state == FAB_ACTIVE)))
        check_pkeys(sim, set->port);
    if (set->attribute == UMAD_SM_ATTR_PKEY_TABLE && host_number(sim, set->port) >= 0)
        indexes_check(sim, sim->writer, (unsigned)host_number(sim, set->port));
    if (set->attribute == UMAD_SM_ATTR_LINEAR_FT || set->attribute == UMAD_SM_ATTR_MCAST_FT)
        note_lateness(sim, set);
    sim->has_new_tables |= is_switch && set->attribute != UMAD_SM_ATTR_PKEY_TABLE;
}

static void on_arrival(void *sim, const FabProcess *sender, const FabPort *port, const uint8_t *mad, size_t length)
{
    const Process *process = process_find(sim, fab_process_name(sender));

    if (process)
        secrets_check_arrival(sim, process, port, mad, length);
}

/* The documented limit of a cutover: the master has no record of the order in which the tables that it finds were
 * computed, since it is wiped, or since they are from a member whose routes were never committed. */
static bool is_cutting_over(Sim *sim)
{
    const Pb__Heartbeat *heartbeat = sim->writer ? process_heartbeat(sim->writer) : NULL;
    bool is_up = heartbeat && heartbeat->fabric && heartbeat->fabric->is_up;

    if (heartbeat && (heartbeat->lacks_log || heartbeat->is_in_holdover) && !has_committed_lids(sim->writer))
        sim->has_unrecorded_routes |= is_up || sim->has_committed_sweep;
    else if (is_up)
        sim->has_unrecorded_routes = false;
    return sim->has_unrecorded_routes && heartbeat && !is_up;
}

void check_step(Sim *sim)
{
    if (g_hash_table_size(sim->held_over_lids) && sim->writer && sim->writer->member &&
        !journal_is_holding_over(sim->writer->member->journal))
        g_hash_table_foreach_remove(sim->held_over_lids, is_lid_committed, sim);
    for (; sim->breaches_seen < fab_breach_count(sim->fab); sim->breaches_seen++) {
        const FabBreach *breach = fab_breach_at(sim->fab, sim->breaches_seen);

        /* No manager can know of a reboot between its last read of a switch and its next write. */
        if ((breach->rule == FAB_RULE_STALE_TABLES || breach->rule == FAB_RULE_EARLY_ACTIVE) &&
            breach->at_us < sim->rebooted_us + REBOOT_UNSEEN_US)
            continue;
        /* Nor of a link that went down and came back between a Set and its retry. */
        if (breach->rule == FAB_RULE_EARLY_ACTIVE && strstr(breach->why, "peer") && sim->bounced_us &&
            breach->at_us < sim->bounced_us + REBOOT_UNSEEN_US)
            continue;
        if (!is_excused(sim) && g_str_has_prefix(fab_process_name(breach->process), "sm"))
            sim_fail(sim, "%s breaks a rule of the fabric: %s", fab_process_name(breach->process), breach->why);
    }
    if (is_cutting_over(sim) || !sim->has_new_tables || is_excused(sim) ||
        agenda_now(sim->agenda) < sim->overtaken_until_us)
        return;
    g_autofree char *loop = fab_find_credit_loop(sim->fab);

    sim->has_new_tables = false;
    if (loop)
        sim_fail(sim, "a credit loop: %s", loop);
}

void checks_begin(Sim *sim)
{
    sim->rebooted_us = INT64_MIN / 2;
    sim->lids = g_hash_table_new(NULL, NULL);
    sim->rebooted = g_hash_table_new(NULL, NULL);
    sim->held_over_lids = g_hash_table_new(NULL, NULL);
    sim->lid_owners = g_hash_table_new(NULL, NULL);
    sim->pkeys = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    secrets_begin(sim);
    fab_observe(sim->fab, &(FabObserver){.set_applied = on_set, .arrived_at_host = on_arrival, .user = sim});
}

void checks_end(Sim *sim)
{
    secrets_end(sim);
    g_hash_table_unref(sim->lids);
    g_hash_table_unref(sim->rebooted);
    g_hash_table_unref(sim->held_over_lids);
    g_hash_table_unref(sim->lid_owners);
    g_hash_table_unref(sim->pkeys);
}
