#include "sa/members.h"

#include <inttypes.h>

#include "sa/mgid.h"

#define COPY_PARAMETERS(to, from)                                                                                      \
    ((to)->qkey = (from)->qkey, (to)->flow_label = (from)->flow_label, (to)->pkey = (from)->pkey,                      \
     (to)->mtu = (from)->mtu, (to)->rate = (from)->rate, (to)->lifetime = (from)->lifetime, (to)->sl = (from)->sl,     \
     (to)->traffic_class = (from)->traffic_class, (to)->hop_limit = (from)->hop_limit, (to)->scope = (from)->scope)

static MemberRecord record_of(const Group *group, SaGid port_gid, GroupMember member)
{
    MemberRecord record = {.mgid = {group->parameters.mgid.prefix, group->parameters.mgid.id},
                           .port_gid = port_gid,
                           .mlid = group->mlid,
                           .join_state = member.join_state,
                           .is_proxy = member.is_proxy};

    COPY_PARAMETERS(&record, &group->parameters);
    return record;
}

static void offer_member(Query *query, const Group *group, SaGid port_gid, GroupMember member)
{
    const Port *port = subnet_port(query->subnet, port_gid);
    MemberRecord record = record_of(group, port_gid, member);

    if (member.join_state && port && port_sees(query->requester, port))
        query_offer(query, &record);
}

static void offer_group(Query *query, const Group *group)
{
    const Subnet *subnet = query->subnet;
    size_t count_before = query->count;

    if (!port_membership(query->requester, group->parameters.pkey))
        return;
    if (query_has(query, MEMBER_PORT_GID)) {
        MemberRecord wanted;

        query_decode(query, &wanted);
        offer_member(query, group, wanted.port_gid, db_member_get(subnet->view, group, wanted.port_gid.id));
        return;
    }
    g_autoptr(GArray) members = query->is_trusted ? db_members_get(subnet->view, group) : NULL;

    for (unsigned i = 0; members && i < members->len; i++) {
        GroupMember member = g_array_index(members, GroupMember, i);

        offer_member(query, group, (SaGid){subnet->policy.options.subnet_prefix, member.port_guid}, member);
    }
    if (query->count == count_before) {
        MemberRecord record = record_of(group, (SaGid){0}, (GroupMember){0});

        query_offer(query, &record);
    }
}

static void offer_stored_group(Query *query, const DbKey *key G_GNUC_UNUSED, GBytes *value)
{
    Group group;

    if (db_group_of(value, &group))
        offer_group(query, &group);
}

SaStatus members_read(Query *query)
{
    MemberRecord wanted;
    Group group;

    query_decode(query, &wanted);
    if (!query_has(query, MEMBER_MGID))
        return query_scan(query, DB_KEY(DB_GROUP, 0), 0, offer_stored_group);
    if (db_group_get(query->subnet->view, mgid_of(wanted.mgid), &group))
        offer_group(query, &group);
    return query_status(query);
}

/* A join or a leave. */
typedef struct {
    Query *query;
    MemberRecord wanted;
    const Port *port;
    Group group;
    bool has_group;
    GroupMember member;   /* As it is before the change. */
    JoinOutcome *outcome; /* Of a join. */
} Change;

static SaStatus read_change(Query *query, const DbView *view, Change *change)
{
    *change = (Change){.query = query};
    if (!query_has(query, MEMBER_TO_JOIN))
        return SA_TOO_FEW_COMPONENTS;
    query_decode(query, &change->wanted);
    change->port = subnet_port_in(query->subnet, view, change->wanted.port_gid);
    if (!change->port || !change->wanted.join_state || !port_sees(query->requester, change->port))
        return SA_INVALID;
    change->member.port_guid = change->wanted.port_gid.id;
    change->has_group = db_group_get(view, mgid_of(change->wanted.mgid), &change->group);
    if (change->has_group)
        change->member = db_member_get(view, &change->group, change->member.port_guid);
    return SA_OK;
}

/* What a port has joined for itself is its own to change. */
static bool may_change(const Change *change)
{
    const Port *requester = change->query->requester;

    if (requester == change->port)
        return true;
    return (change->member.is_proxy || !change->member.join_state) &&
           port_membership(requester, change->group.parameters.pkey);
}

static bool is_broadcast_of(Gid mgid, uint16_t pkey)
{
    Gid broadcast = mgid_broadcast(UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL, pkey);

    return mgid.prefix == broadcast.prefix && mgid.id == broadcast.id;
}

/* For a port that is in the group's partition. Other refusals are of what a port has no right to, and are no fault. */
static SaStatus refuse(const Change *change, FaultKind kind, SaStatus status)
{
    const GroupParameters *group = &change->group.parameters;
    JoinOutcome *outcome = change->outcome;

    outcome->is_fault = true;
    outcome->kind = kind;
    outcome->pkey = group->pkey & PKEY_BASE;
    outcome->is_broadcast = change->group.is_configured && is_broadcast_of(group->mgid, group->pkey);
    outcome->mtu = group->mtu;
    outcome->rate = group->rate;
    return status;
}

/* The bound is the sender's, whichever port it joins for. */
static SaStatus refuse_at_bound(const Change *change, FaultKind kind)
{
    const Port *sender = change->query->requester;

    refuse(change, kind, SA_NO_RESOURCES);
    change->outcome->port_guid = sender->guid;
    change->outcome->is_broadcast &= sender == change->port;
    return SA_NO_RESOURCES;
}

/* IPoIB joins its broadcast group with too few components to create it. */
static void note_missing_broadcast(const Change *change)
{
    JoinOutcome *outcome = change->outcome;
    uint16_t pkey = outcome->mgid.prefix >> 16 & PKEY_BASE;
    const Partition *partition = subnet_partition(change->query->subnet, pkey);

    if (!partition || !is_broadcast_of(outcome->mgid, pkey) || !port_membership(change->port, pkey))
        return;
    outcome->is_fault = outcome->is_broadcast = true;
    outcome->kind = partition_broadcast_group(partition) ? FAULT_MULTICAST_TABLES_FULL : FAULT_NO_BROADCAST_GROUP;
    outcome->pkey = pkey;
}

static bool port_carries(const Change *change, uint8_t mtu, uint8_t rate)
{
    enum { MAX_PORTS_LOGGED = 20 }; /* The fault counts them all. */
    GHashTable *warned = change->query->warned;
    const Port *port = change->port;
    Bottleneck most = port_bottleneck(port);

    if (port_can_carry(port, mtu, rate))
        return true;
    if (g_hash_table_size(warned) < MAX_PORTS_LOGGED &&
        g_hash_table_add(warned, g_memdup2(&port->guid, sizeof port->guid)))
        g_warning("join refused port=0x%016" PRIx64 " mgid=%016" PRIx64 ":%016" PRIx64
                  " port_mtu=%u group_mtu=%u port_mbps=%" PRIu32 " group_mbps=%" PRIu32
                  " reason=\"the port's %s is below the group's; check its link, or lower the group's\"",
                  port->guid, change->wanted.mgid.prefix, change->wanted.mgid.id, sa_mtu_bytes(most.mtu),
                  sa_mtu_bytes(mtu), port->info.rate_mbps, sa_rate_mbps(rate), mtu > most.mtu ? "MTU" : "rate");
    return false;
}

static bool group_is_as_wanted(const Change *change, uint64_t components)
{
    const SaRequest *request = change->query->request;
    MemberRecord record = record_of(&change->group, (SaGid){0}, (GroupMember){0});
    /* The scope is part of the MGID, whatever the request says beside it. */
    uint64_t mask = request->mask & components &
                    ~(uint64_t)(MEMBER_OWN | MEMBER_MGID | MEMBER_SCOPE | (change->has_group ? 0 : MEMBER_MLID));
    SaData data;

    sa_encode(&member_record_layout, &record, &data);
    return sa_matches(&member_record_layout, mask, &request->data, &data);
}

static const char *differing_parameter(const Change *change)
{
    static const struct {
        uint64_t components;
        const char *name;
    } parameters[] = {
        {UMAD_SA_MCM_COMP_MASK_MTU_SEL | UMAD_SA_MCM_COMP_MASK_MTU, "MTU"},
        {UMAD_SA_MCM_COMP_MASK_RATE_SEL | UMAD_SA_MCM_COMP_MASK_RATE, "rate"},
        {UMAD_SA_MCM_COMP_MASK_QKEY, "Q_Key"},
        {UMAD_SA_MCM_COMP_MASK_SL, "SL"},
        {UMAD_SA_MCM_COMP_MASK_TCLASS, "traffic class"},
        {UMAD_SA_MCM_COMP_MASK_FLOW_LABEL, "flow label"},
        {UMAD_SA_MCM_COMP_MASK_HOP_LIMIT, "hop limit"},
        {UMAD_SA_MCM_COMP_MASK_PKEY, "P_Key"},
        {MEMBER_MLID, "MLID"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        if (!group_is_as_wanted(change, parameters[i].components))
            return parameters[i].name;
    return "packet lifetime";
}

/* The most that the port can carry, within what it asks for. */
static void propose_parameters(Change *change, uint8_t scope)
{
    const Query *query = change->query;
    MemberRecord record = change->wanted;
    SaData data;

    record.pkey |= PKEY_FULL;
    record.scope = scope;
    record.mtu = port_bottleneck(change->port).mtu;
    record.rate =
        sa_rate_within(change->port->info.rate_mbps ? change->port->info.rate_mbps : sa_rate_mbps(change->wanted.rate));
    record.lifetime = (uint8_t)query->subnet->policy.options.subnet_timeout;
    sa_encode(&member_record_layout, &record, &data);
    sa_narrow(&member_record_layout, query->request->mask, &query->request->data, &data);
    sa_decode(&member_record_layout, SA_ALL_COMPONENTS, &data, &record);
    COPY_PARAMETERS(&change->group.parameters, &record);
}

/* Fills in all of a new group but its MLID, and an MGID that is to be assigned. */
static SaStatus propose_group(Change *change, const DbView *view)
{
    const MemberRecord *wanted = &change->wanted;
    Gid mgid = mgid_of(wanted->mgid);
    bool is_named = mgid.prefix || mgid.id;
    Group broadcast;

    if (!query_has(change->query, MEMBER_TO_CREATE))
        return SA_TOO_FEW_COMPONENTS;
    if (!(wanted->join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL)) ||
        !subnet_partition(change->query->subnet, wanted->pkey) ||
        (is_named && !mgid_may_be_created(mgid, wanted->pkey)))
        return SA_INVALID;
    if (mgid_is_ipoib(mgid) && db_group_get(view, mgid_broadcast(mgid_scope(mgid), wanted->pkey), &broadcast))
        change->group.parameters = broadcast.parameters;
    else if (is_named)
        propose_parameters(change, mgid_scope(mgid));
    else
        propose_parameters(change, wanted->scope ? wanted->scope : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    change->group.parameters.mgid = mgid;
    return SA_OK;
}

static SaStatus judge_join(Change *change, const DbView *view)
{
    const GroupParameters *group = &change->group.parameters;
    SaStatus status = change->has_group ? SA_OK : propose_group(change, view);

    if (status != SA_OK) {
        note_missing_broadcast(change);
        return status;
    }
    if (!port_membership(change->port, group->pkey) || !may_change(change))
        return SA_INVALID;
    if (group_is_as_wanted(change, SA_ALL_COMPONENTS)) {
        if (port_carries(change, group->mtu, group->rate))
            return SA_OK;
        return refuse(change, group->mtu > port_bottleneck(change->port).mtu ? FAULT_JOIN_MTU : FAULT_JOIN_RATE,
                      SA_INVALID);
    }
    if (!change->has_group) /* For the log: it may have asked for more than it can carry. */
        port_carries(change, change->wanted.mtu, change->wanted.rate);
    if (!change->has_group && !mgid_is_ipoib(group->mgid)) /* It alone chose the parameters that it cannot have. */
        return SA_INVALID;
    change->outcome->parameter = differing_parameter(change);
    return refuse(change, FAULT_JOIN_PARAMETERS, SA_INVALID);
}

static bool create_group(Change *change, Ledger *ledger)
{
    const Subnet *subnet = change->query->subnet;
    Group *group = &change->group, other;
    Gid *mgid = &group->parameters.mgid;

    group->mlid = mlids_choose(&ledger->mlids, subnet, &group->parameters);
    if (!group->mlid)
        return false;
    for (uint32_t number = group->mlid; !mgid->prefix || db_group_get(ledger->view, *mgid, &other); number += 1 << 16)
        *mgid = mgid_assigned(group->parameters.scope, subnet->policy.options.subnet_prefix, number);
    ledger_put_group(ledger, group);
    return true;
}

/* A copy to change. Its GUID may have passed from an alias to a port of its own. */
static GroupMember next_member(const Change *change)
{
    GroupMember member = change->member;

    member.alias_of = member.port_guid == change->port->guid ? 0 : change->port->guid;
    return member;
}

static SaStatus reply(const Change *change, GroupMember member)
{
    MemberRecord record = record_of(&change->group, change->wanted.port_gid, member);

    query_reply(change->query, &record);
    return SA_OK;
}

SaStatus members_join(Query *query, Write *write)
{
    Ledger *ledger = write->ledger;
    Change change;
    SaStatus status = read_change(query, write->view, &change);

    if (status != SA_OK)
        return status;
    /* A port speaks only for itself, or it could have a fault laid at another's door. */
    write->join =
        (JoinOutcome){query->requester == change.port ? change.port->guid : 0, .mgid = mgid_of(change.wanted.mgid)};
    change.outcome = &write->join;
    status = judge_join(&change, write->view);
    if (status != SA_OK)
        return status;
    GroupMember member = next_member(&change);

    if (member.join_state)
        ageing_note_join(query->ageing, member.port_guid, change.group.parameters.mgid, true);
    member.join_state |= change.wanted.join_state;
    write->would_change = member.join_state != change.member.join_state;
    if (!write->would_change || !ledger)
        return reply(&change, member);
    if (!change.member.join_state) {
        Room room = accounts_room(&ledger->memberships, query->subnet->fabric, query->requester->guid);

        if (room != ROOM_FREE)
            return refuse_at_bound(&change, room == ROOM_NONE_FOR_PORT ? FAULT_JOIN_PORT_LIMIT : FAULT_JOIN_SA_LIMIT);
        member.is_proxy = query->requester != change.port;
        member.proxy = member.is_proxy ? query->requester->guid : 0;
    }
    if (!change.has_group && !create_group(&change, ledger)) {
        bool is_full = ledger->mlids.awaited || !mlids_lowest_free(&ledger->mlids, query->subnet);

        return refuse_at_bound(&change, is_full ? FAULT_MULTICAST_TABLES_FULL : FAULT_MLIDS_RESERVED);
    }
    ageing_note_join(query->ageing, member.port_guid, change.group.parameters.mgid, false);
    ledger_change_member(ledger, &change.group, &change.member, &member);
    return reply(&change, member);
}

SaStatus members_leave(Query *query, Write *write)
{
    Change change;
    SaStatus status = read_change(query, write->view, &change);

    if (status != SA_OK)
        return status;
    if (change.wanted.join_state & ~change.member.join_state || !may_change(&change))
        return SA_INVALID;
    GroupMember member = next_member(&change);

    member.join_state ^= change.wanted.join_state;
    write->would_change = true;
    if (write->ledger) {
        ledger_change_member(write->ledger, &change.group, &change.member, &member);
        ledger_end_if_deserted(write->ledger, &change.group);
    }
    return reply(&change, member);
}
