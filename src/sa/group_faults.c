#include "sa/group_faults.h"

#include <inttypes.h>

#include "base/text.h"
#include "db/policy.h"
#include "model/port_list.h"

/* The ports that are refused for one cause. */
typedef struct {
    PortList ports;
    const Port *last;    /* That was added. A port's refusals come one after another. */
    JoinOutcome example; /* Of the first port that is named. */
} Cause;

typedef struct {
    const Subnet *subnet;
    GTree *causes; /* By kind and place. */
    Cause without_mlid;
} Review;

/* The groups that the policy names, and that do not exist. */
typedef struct {
    unsigned count;
    const Partition *partition; /* One that lacks its broadcast group, if any does. */
    bool has_broadcast;
} Missing;

static unsigned place_of(const JoinOutcome *outcome)
{
    unsigned pkey = outcome->kind == FAULT_JOIN_SA_LIMIT ? 0 : outcome->pkey;

    return pkey << 1 | outcome->is_broadcast;
}

static int compare_keys(const void *a, const void *b, void *user G_GNUC_UNUSED)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static Cause *cause_of(Review *review, const JoinOutcome *outcome)
{
    if (outcome->kind == FAULT_MULTICAST_TABLES_FULL)
        return &review->without_mlid;
    void *key = GUINT_TO_POINTER((unsigned)outcome->kind << 16 | place_of(outcome));
    Cause *cause = g_tree_lookup(review->causes, key);

    if (!cause)
        g_tree_insert(review->causes, key, cause = g_new0(Cause, 1));
    return cause;
}

static void add_refusal(const Port *port, const JoinOutcome *outcome, void *user)
{
    Review *review = user;
    const Partition *partition = subnet_partition(review->subnet, outcome->pkey);

    if (outcome->pkey &&
        (!partition || (outcome->kind == FAULT_NO_BROADCAST_GROUP && partition_broadcast_group(partition))))
        return;
    Cause *cause = cause_of(review, outcome);

    if (cause->last != port)
        port_list_add(&cause->ports, port);
    cause->last = port;
    if (cause->ports.named[0] == port)
        cause->example = *outcome;
}

/* Limited members cannot talk to each other, and the members of the cluster are full ones only to run the SA. */
static bool has_full_host(const Subnet *subnet, const Partition *partition)
{
    if (partition->classes[PORTS_CAS] >= MEMBERSHIP_FULL)
        return true;
    g_autoptr(GArray) own = db_member_guids(subnet->view);

    g_array_sort(own, guid_compare);
    for (unsigned i = 0; i < partition->members->len; i++) {
        const PartitionMember *member = &g_array_index(partition->members, PartitionMember, i);

        if (member->membership >= MEMBERSHIP_FULL && !g_array_binary_search(own, &member->guid, guid_compare, NULL))
            return true;
    }
    return false;
}

/* Linux asks for the broadcast group of its first P_Key whether or not the site wants IPoIB. Where all hosts share the
 * default partition, its lack is an outage. A tenant may well be meant to have none. */
static Severity severity_of(const Subnet *subnet, const Partition *partition, const JoinOutcome *outcome)
{
    if (outcome->kind == FAULT_NO_BROADCAST_GROUP) {
        if (partition->pkey == PKEY_DEFAULT && partition->classes[PORTS_CAS] >= MEMBERSHIP_FULL)
            return SEVERITY_CRITICAL;
        return has_full_host(subnet, partition) ? SEVERITY_WARNING : SEVERITY_INFO;
    }
    bool is_own_doing = outcome->kind == FAULT_JOIN_PARAMETERS || outcome->kind == FAULT_JOIN_PORT_LIMIT;

    if (!outcome->is_broadcast || is_own_doing)
        return SEVERITY_WARNING;
    return outcome->kind == FAULT_JOIN_SA_LIMIT || has_full_host(subnet, partition) ? SEVERITY_CRITICAL
                                                                                    : SEVERITY_WARNING;
}

static char *partition_text(const Partition *partition)
{
    g_autofree char *name = text_printable(partition->name);

    return g_strdup_printf("the partition \"%s\" (0x%04x)", name, partition->pkey);
}

static bool holds_pkey(const Port *port, const void *pkey)
{
    return port_membership(port, *(const uint16_t *)pkey);
}

/* The host that is refused need not be the one that took the room. A `pkey` of 0 stands for any. */
static char *largest_holder_text(const Subnet *subnet, const Accounts *accounts, uint16_t pkey)
{
    const Port *largest = accounts_largest(accounts, subnet->fabric, pkey ? holds_pkey : NULL, &pkey);
    PortList list = {0};

    if (!largest)
        return g_strdup("a port that has left");
    port_list_add(&list, largest);
    return port_list_text(&list);
}

static char *refusal_text(const Cause *cause, const Partition *partition)
{
    const JoinOutcome *example = &cause->example;
    g_autofree char *ports = port_list_text(&cause->ports), *where = partition ? partition_text(partition) : NULL;

    if (!partition)
        return g_strdup_printf("%s:", ports);
    if (example->is_broadcast)
        return g_strdup_printf("%s: no IPoIB in %s, since", ports, where);
    return g_strdup_printf("%s: refused the group %016" PRIx64 ":%016" PRIx64 " in %s, since", ports,
                           example->mgid.prefix, example->mgid.id, where);
}

static void report_cause(const Subnet *subnet, const Ledger *ledger, const Cause *cause, GPtrArray *faults)
{
    const JoinOutcome *example = &cause->example;
    const Partition *partition = subnet_partition(subnet, example->pkey);
    g_autofree char *refusal = refusal_text(cause, partition), *largest = NULL;
    Fault fault = fault_of(example->kind);

    fault.scope = place_of(example);
    if (partition)
        fault.severity = severity_of(subnet, partition, example);
    switch (example->kind) {
    case FAULT_NO_BROADCAST_GROUP:
        fault_raise(faults, fault, refusal,
                    fault.severity == SEVERITY_INFO ? "no host is a full member, so it needs the flag ipoib only if "
                                                      "hosts are to reach the cluster's members"
                                                    : "give it the flag ipoib, or take the hosts' interfaces down",
                    NULL);
        break;
    case FAULT_JOIN_RATE:
        fault_raise(faults, fault, refusal, FAULT_NUMBER(sa_rate_mbps(example->rate) / 1000.0), NULL);
        break;
    case FAULT_JOIN_MTU:
        fault_raise(faults, fault, refusal, FAULT_NUMBER(sa_mtu_bytes(example->mtu)), NULL);
        break;
    case FAULT_JOIN_PARAMETERS:
        fault_raise(faults, fault, refusal, example->parameter, NULL);
        break;
    case FAULT_JOIN_PORT_LIMIT:
        fault_raise(faults, fault, refusal, FAULT_NUMBER(SA_MAX_PORT_GROUPS), NULL);
        break;
    case FAULT_MLIDS_RESERVED:
        largest = largest_holder_text(subnet, &ledger->memberships, example->pkey);
        fault_raise(faults, fault, refusal, largest, NULL);
        break;
    case FAULT_SERVICE_PORT_LIMIT:
        fault_raise(faults, fault, refusal, FAULT_NUMBER(SA_MAX_PORT_SERVICES), NULL);
        break;
    case FAULT_SERVICE_SA_LIMIT:
        largest = largest_holder_text(subnet, &ledger->services, 0);
        fault_raise(faults, fault, refusal, FAULT_NUMBER(SA_MAX_SERVICES), largest, NULL);
        break;
    case FAULT_SUBSCRIPTION_LIMIT:
        fault_raise(faults, fault, refusal, FAULT_NUMBER(SA_MAX_PORT_SUBSCRIPTIONS), NULL);
        break;
    default:
        largest = largest_holder_text(subnet, &ledger->memberships, 0);
        fault_raise(faults, fault, refusal, FAULT_NUMBER(SA_MAX_MEMBERSHIPS), largest, NULL);
    }
}

/* Those whose MGID another partition has, or else the others, which lack an MLID. */
static Missing find_missing(const Subnet *subnet, const Upkeep *upkeep, const Ledger *ledger, bool is_taken)
{
    Missing missing = {0};
    Group other;

    for (unsigned i = 0; upkeep->lacks_groups && i < subnet->policy.partitions->len; i++) {
        const Partition *partition = subnet->policy.partitions->pdata[i];

        for (unsigned at = 0; bit_is_set(upkeep->partitions, partition->pkey) && at < partition->groups->len; at++) {
            const GroupParameters *group = &g_array_index(partition->groups, GroupParameters, at);

            if (tally_count(ledger->groups_by_pkey, partition->pkey, group->mgid) ||
                db_group_get(ledger->view, group->mgid, &other) != is_taken)
                continue;
            bool is_broadcast = group == partition_broadcast_group(partition);

            if (!missing.count++ || is_broadcast > missing.has_broadcast)
                missing.partition = partition;
            missing.has_broadcast |= is_broadcast;
        }
    }
    return missing;
}

static const Partition *partition_with_most_groups(const Subnet *subnet, const Ledger *ledger)
{
    const Partition *most = NULL;

    for (unsigned i = 0; i < subnet->policy.partitions->len; i++) {
        const Partition *partition = subnet->policy.partitions->pdata[i];

        if (!most ||
            tally_size(ledger->groups_by_pkey, partition->pkey) > tally_size(ledger->groups_by_pkey, most->pkey))
            most = partition;
    }
    return most;
}

static Fault fault_of_missing(FaultKind kind, Missing missing)
{
    Fault fault = fault_of(kind);

    fault.holds_up = missing.count > 0;
    if (missing.has_broadcast)
        fault.severity = SEVERITY_CRITICAL;
    return fault;
}

static void report_full_tables(const Subnet *subnet, const Ledger *ledger, const PortList *refused, Missing missing,
                               FabricReport *report)
{
    const Partition *most = partition_with_most_groups(subnet, ledger);
    g_autofree char *ports = port_list_text(refused), *largest = most ? partition_text(most) : NULL;
    g_autofree char *lacking = missing.count ? partition_text(missing.partition) : NULL;
    g_autofree char *refusal = g_strconcat(ports, refused->count ? ": refused a group, since " : "", NULL);
    g_autofree char *shortage =
        lacking ? g_strdup_printf("; %s lacks %s, and the policy's groups are %u short", lacking,
                                  missing.has_broadcast ? "its IPoIB broadcast group" : "a group", missing.count)
                : g_strdup("");
    g_autofree char *culprit = largest ? g_strdup_printf(": %s has the most", largest) : g_strdup("");

    fault_raise(report->faults, fault_of_missing(FAULT_MULTICAST_TABLES_FULL, missing), refusal,
                FAULT_NUMBER(subnet->mlid_count), shortage, culprit, NULL);
}

static void report_taken_mgids(Missing missing, FabricReport *report)
{
    g_autofree char *lacking = partition_text(missing.partition);

    fault_raise(report->faults, fault_of_missing(FAULT_GROUPS_NOT_CREATED, missing), lacking, NULL);
}

void group_faults_report(const Subnet *subnet, const Upkeep *upkeep, Ledger *ledger, Refusals *refusals, int64_t now_ms,
                         FabricReport *report)
{
    g_autoptr(GTree) causes = g_tree_new_full(compare_keys, NULL, NULL, g_free);
    Review review = {.subnet = subnet, .causes = causes};
    Missing taken = find_missing(subnet, upkeep, ledger, true);

    refusals_review(refusals, subnet, now_ms, add_refusal, &review);
    if (!mlids_lowest_free(&ledger->mlids, subnet))
        report_full_tables(subnet, ledger, &review.without_mlid.ports, find_missing(subnet, upkeep, ledger, false),
                           report);
    if (taken.count)
        report_taken_mgids(taken, report);
    for (GTreeNode *at = g_tree_node_first(causes); at; at = g_tree_node_next(at))
        report_cause(subnet, ledger, g_tree_node_value(at), report->faults);
}
