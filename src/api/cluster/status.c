#include "api/cluster/status.h"

#include <inttypes.h>

#include "api/fabric/verdict.h"
#include "api/policy/offers.h"
#include "db/policy.h"
#include "ha/restart.h"
#include "ha/seats.h"

#define FINALIZING_DUE                                                                                                 \
    " Every member runs a newer version, whose fixes wait for qsmctl upgrade finalize; --dry-run lists them."

int status_master(const Role *role)
{
    int holder = role_holder(role);

    return holder >= 0 && role_heartbeat(role, (unsigned)holder)->sm_state == SM_MASTER ? holder : -1;
}

static const Pb__Heartbeat *master_heartbeat(const Role *role)
{
    return status_master(role) < 0 ? NULL : role_heartbeat(role, (unsigned)status_master(role));
}

const Pb__Heartbeat__Fabric *status_fabric(const Role *role)
{
    return master_heartbeat(role) ? master_heartbeat(role)->fabric : NULL;
}

bool status_is_up(const Role *role)
{
    return status_fabric(role) && status_fabric(role)->is_up;
}

const char *status_shortfall(const Role *role)
{
    const Pb__Heartbeat__Fabric *fabric = status_fabric(role);
    FabricOptions options = {0};

    if (fabric && *fabric->shortfall)
        return fabric->shortfall;
    if (!fabric || !fabric->is_up)
        return "the master has not finished a sweep";
    if (!fabric->n_acknowledged_by_severity) /* A master of 0.2.0 tells only this much. */
        return master_heartbeat(role)->is_policy_stale
                   ? "the master's policy may be out of date, so no port gains a key"
                   : NULL;
    /* The log may bring a change here before the master's heartbeat tells of it. */
    return fabric->revision < db_options_get(role_committed_view(role), &options) ? POLICY_NOT_WRITTEN : NULL;
}

char *status_why_no_master(const Role *role, const Cluster *cluster)
{
    int holder = role_holder(role);
    const Pb__Heartbeat *own = role_heartbeat(role, cluster->self);

    if (holder >= 0 && role_heartbeat(role, (unsigned)holder)->sm_state == SM_STANDBY)
        return g_strdup_printf("%s %s", cluster->members[holder].name, role_heartbeat(role, (unsigned)holder)->remark);
    if (holder >= 0)
        return g_strdup_printf("%s is discovering the fabric", cluster->members[holder].name);
    if (role_unheard_master(role) >= 0)
        return g_strdup_printf("%s holds the role but is heard only over the fabric; ask it, and check its Ethernet",
                               cluster->members[role_unheard_master(role)].name);
    if (role_best_standby(role) < 0 && own->readiness <= PB__HEARTBEAT__READINESS__UNABLE)
        return g_strdup("no member can take the role; see their notes");
    return g_strdup("a member is about to take the role");
}

static json_t *hex(const char *prefix, uint64_t value)
{
    return json_sprintf("%s%016" PRIx64, prefix, value);
}

static json_t *member_json(const char *name, const Pb__Heartbeat *heartbeat)
{
    if (!heartbeat)
        return json_pack("{so sn sn sn sn sn sn ss}", "name", json_text(name), "sm_state", "raft_role", "applied_index",
                         "digest", "priority", "port_guid", "note", "silent over Ethernet; check the host and qsmd");
    return json_pack(
        "{so ss so sI so si so so}", "name", json_text(name), "sm_state", sm_state_name((SmState)heartbeat->sm_state),
        "raft_role", json_text(heartbeat->raft_role), "applied_index", (json_int_t)heartbeat->applied_index, "digest",
        hex("", heartbeat->digest), "priority", (int)heartbeat->priority, "port_guid",
        heartbeat->port_guid ? hex("0x", heartbeat->port_guid) : json_null(), "note", json_text(heartbeat->remark));
}

static json_t *mark_json(const Pb__FaultList__Entry *mark)
{
    return json_pack("{so ss so}", "id", json_sprintf("%08" PRIx32, mark->id), "severity",
                     severity_name(fault_entry_severity(mark)), "acknowledged_until",
                     json_time(mark->acknowledged_until_unix_ms / 1000));
}

static json_t *fault_counts(const Pb__Heartbeat__Fabric *fabric)
{
    json_int_t all = fabric->acknowledged_faults;
    json_t *counts = json_pack("{sI}", "acknowledged", all);

    for (Severity severity = 0; severity < MIN(fabric->n_open_faults, SEVERITIES); severity++) {
        json_object_set_new(counts, severity_name(severity), json_integer(fabric->open_faults[severity]));
        all += fabric->open_faults[severity];
    }
    if (fabric->n_acknowledged_by_severity >= SEVERITIES) {
        json_t *acknowledged = json_object();

        for (Severity severity = 0; severity < SEVERITIES; severity++)
            json_object_set_new(acknowledged, severity_name(severity),
                                json_integer(fabric->acknowledged_by_severity[severity]));
        json_object_set_new(counts, "acknowledged_by_severity", acknowledged);
    }
    /* An older master only lists them. */
    json_object_set_new(counts, "all", json_integer(MAX(all, (json_int_t)fabric->n_faults)));
    return counts;
}

static json_t *fabric_json(const Pb__Heartbeat__Fabric *fabric, const FaultList *list)
{
    if (!fabric)
        return json_null();
    json_t *faults = json_array(), *marks = json_array();

    for (size_t i = 0; list && i < MIN(list->message->n_entries, 100); i++) {
        json_array_append_new(faults, json_text(list->message->entries[i]->text));
        json_array_append_new(marks, mark_json(list->message->entries[i]));
    }
    return json_pack("{si si sI so so so}", "switches", (int)fabric->switches, "end_ports", (int)fabric->end_ports,
                     "sweeps", (json_int_t)fabric->sweeps, "faults", faults, "fault_marks", marks, "fault_counts",
                     fault_counts(fabric));
}

static bool is_voting(const Pb__Heartbeat *heartbeat)
{
    return strcmp(heartbeat->raft_role, "leader") == 0 || strcmp(heartbeat->raft_role, "follower") == 0;
}

/* Members of 0.2.0 do not say so themselves. */
static bool differs_from_another(const Role *role, unsigned member)
{
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);

    FOR_EACH_MEMBER (other, role_cluster(role)) {
        const Pb__Heartbeat *peer = role_heartbeat(role, other);

        if (peer && peer->replica != PB__HEARTBEAT__REPLICA__WRONG && peer->applied_index == heartbeat->applied_index &&
            peer->digest != heartbeat->digest)
            return true;
    }
    return false;
}

/* NULL if nothing is wrong with it. A witness has no port by design, and a hold-down passes by itself. */
static const char *member_problem(const Role *role, unsigned member)
{
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);

    if (role_cluster(role)->members[member].is_leaving)
        return "is being removed";
    if (!heartbeat)
        return "does not answer";
    if (heartbeat->replica == PB__HEARTBEAT__REPLICA__WRONG)
        return "has a database that is wrong";
    if (heartbeat->replica == PB__HEARTBEAT__REPLICA__DISPUTED || differs_from_another(role, member))
        return "has a database that differs from another member's; start any member that is down";
    if (heartbeat->readiness == PB__HEARTBEAT__READINESS__STARTING)
        return "is starting";
    if (heartbeat->is_restarting)
        return "is restarting";
    if (!is_voting(heartbeat))
        return "has no part in the quorum";
    if (heartbeat->readiness == PB__HEARTBEAT__READINESS__LAST_RESORT)
        return "would take the role only as a last resort";
    return heartbeat->readiness == PB__HEARTBEAT__READINESS__UNABLE && heartbeat->port_guid ? "cannot take the role"
                                                                                            : NULL;
}

static GString *list_problems(const Role *role, const Cluster *cluster)
{
    const Pb__Heartbeat *master = master_heartbeat(role);
    GString *problems = g_string_new(NULL);

    FOR_EACH_MEMBER (member, cluster) {
        const char *problem = member_problem(role, member);

        if (problem)
            g_string_append_printf(problems, "%s %s. ", cluster->members[member].name, problem);
    }
    if (master && master->is_in_holdover)
        g_string_append(problems,
                        "The master holds over: what it changes is lost if it dies before the quorum returns. ");
    else if (!role_has_quorum(role))
        g_string_append(problems, "There is no quorum, so the policy cannot change. ");
    if (master && master->is_policy_stale)
        g_string_append(problems, "Its policy may be out of date, so no port gains a key until there is a quorum, or "
                                  "you run qsmctl recover --trust-policy. ");
    if (cluster_size(cluster) > 1 && role_best_standby(role) < 0)
        g_string_append(problems, "No standby could take over. ");
    if (!status_is_up(role))
        g_string_append(problems, "The subnet is not up yet. ");
    return problems;
}

bool status_has_quorum_without(const Role *role, uint32_t voters, int member)
{
    int answering = 0;

    FOR_EACH_MEMBER (other, role_cluster(role)) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(role, other);

        answering += (int)other != member && voters >> other & 1 && heartbeat && is_voting(heartbeat);
    }
    return answering > __builtin_popcount(voters) / 2;
}

static json_t *outlook(const Role *role, const Cluster *cluster, int master)
{
    int successor = role_best_standby(role);

    if (successor < 0)
        return json_string("the fabric would be unmanaged");
    return json_sprintf(status_has_quorum_without(role, role_voters(role), master)
                            ? "%s would take over"
                            : "%s would take over without a quorum, in holdover",
                        cluster->members[successor].name);
}

static void add_mastership(json_t *json, const Role *role, const Cluster *cluster, int master)
{
    const Pb__Heartbeat *heartbeat = master_heartbeat(role);

    json_object_set_new(json, "reason", heartbeat ? json_text(heartbeat->reason) : json_null());
    json_object_set_new(json, "if_master_died", heartbeat ? outlook(role, cluster, master) : json_null());
    json_object_set_new(json, "holdover", json_boolean(heartbeat && heartbeat->is_in_holdover));
    json_object_set_new(json, "paused", json_boolean(role_record(role)->is_paused));
    json_object_set_new(json, "silent_masters", json_integer(role_record(role)->silences));
}

static json_t *differing_files(const Role *role, const Cluster *cluster)
{
    json_t *sentences = json_array();

    FOR_EACH_MEMBER (member, cluster) {
        g_autofree char *difference = offers_difference(role_committed_view(role), cluster->members[member].name);

        if (difference)
            json_array_append_new(sentences, json_text(difference));
    }
    return sentences;
}

json_t *status_summary(const Role *role, const Cluster *cluster, const FaultBoard *faults)
{
    g_autoptr(FaultList) list = fault_board_list(faults);
    int master = status_master(role);
    json_t *members = json_array();

    FOR_EACH_MEMBER (member, cluster) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);
        json_t *row = member_json(cluster->members[member].name, heartbeat);

        json_object_set_new(row, "version", heartbeat ? json_text(heartbeat->version) : json_null());
        json_object_set_new(row, "run", heartbeat ? hex("0x", heartbeat->incarnation) : json_null());
        json_array_append_new(members, row);
    }
    json_t *json =
        json_pack("{so sI sb sb so so}", "master", master < 0 ? json_null() : json_text(cluster->members[master].name),
                  "epoch", (json_int_t)role_epoch(role), "quorum", role_has_quorum(role), "subnet_up",
                  status_is_up(role), "members", members, "fabric", fabric_json(status_fabric(role), list));

    add_mastership(json, role, cluster, master);
    return json;
}

GBytes *status_reply(const Role *role, const Cluster *cluster, const FaultBoard *faults, json_t *counters)
{
    g_autoptr(GString) problems = list_problems(role, cluster);
    int master = status_master(role);
    const char *health = master < 0 ? "no_master" : problems->len ? "degraded" : "healthy";
    json_t *json = status_summary(role, cluster, faults);
    Verdict verdict = verdict_of(json);
    g_autofree char *of_fabric = verdict_sentence(json);

    json_object_set_new(json, "health", json_string(health));
    json_object_set_new(json, "fabric_health", json_string(verdict_name(verdict)));
    json_object_set_new(json, "finalize_due", json_boolean(role_is_finalizing_due(role)));
    json_object_set_new(json, "counters", counters);
    json_object_set_new(json, "differing_files", differing_files(role, cluster));
    if (master < 0) {
        g_autofree char *why = status_why_no_master(role, cluster);

        return reply_new(EXIT_NO_MASTER, json, "No master: %s. %s", why, of_fabric);
    }
    /* "Healthy" on its own is kept for when hosts can talk. */
    g_autofree char *lead = problems->len ? g_strdup("Degraded")
                            : verdict == VERDICT_HEALTHY
                                ? g_strdup("Healthy")
                                : g_strconcat("Cluster healthy, fabric ", verdict_name(verdict), NULL);

    return reply_new(problems->len > 0, json, "%s: %s%s is master (epoch %" PRIu64 "). %s%s", lead, problems->str,
                     cluster->members[master].name, role_epoch(role), of_fabric,
                     role_is_finalizing_due(role) ? FINALIZING_DUE : "");
}
