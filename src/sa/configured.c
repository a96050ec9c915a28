#include "sa/configured.h"

#include <inttypes.h>
#include <stdlib.h>

#include "db/format.h"
#include "db/lapses.h"
#include "sa/mgid.h"

static bool may_tell_hosts(const Subnet *subnet)
{
    return db_format(subnet->view) >= FORMAT_WITH_HOST_CARE;
}

static int compare_mgid(const void *key, const void *group)
{
    const Gid *a = key, *b = &((const GroupParameters *)group)->mgid;

    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static const GroupParameters *configured_group(const Partition *partition, Gid mgid)
{
    const GArray *groups = partition->groups;

    return groups->len ? bsearch(&mgid, groups->data, groups->len, sizeof(GroupParameters), compare_mgid) : NULL;
}

static void tell_members(const Subnet *subnet, Ledger *ledger, const Group *group)
{
    if (may_tell_hosts(subnet))
        db_lapse_put_members(ledger->batch, ledger->view, group);
}

static void tell_if_holder(Ledger *ledger, const Port *port, uint16_t pkey)
{
    if (port && !port->node->sw && port->has_pkeys && port->info.state == PORT_ACTIVE && port_membership(port, pkey))
        db_lapse_put(ledger->batch, port->guid);
}

/* A port that gets the key later hears of that from its own adapter. */
static void tell_holders(const Subnet *subnet, Ledger *ledger, const Partition *partition)
{
    if (!may_tell_hosts(subnet))
        return;
    if (partition->classes[PORTS_CAS] || partition->classes[PORTS_SELF] || partition->pkey == PKEY_DEFAULT) {
        FOR_EACH_NODE (node, subnet->fabric)
            if (!node->sw)
                FOR_EACH_PORT (port, node)
                    tell_if_holder(ledger, port, partition->pkey);
        return;
    }
    for (unsigned i = 0; i < partition->members->len; i++)
        tell_if_holder(ledger, fabric_port(subnet->fabric, g_array_index(partition->members, PartitionMember, i).guid),
                       partition->pkey);
}

static void end_group(const Subnet *subnet, Ledger *ledger, const Group *group)
{
    tell_members(subnet, ledger, group);
    ledger_delete_group(ledger, group);
}

/* A switch would drop what is too large for such a member, and a slow one would hold up every sender. */
static void drop_weak_members(const Subnet *subnet, Ledger *ledger, const Group *group)
{
    const GroupParameters *parameters = &group->parameters;
    g_autoptr(GArray) members = db_members_get(ledger->view, group);
    unsigned count = 0;
    uint64_t last = 0;

    for (unsigned i = 0; i < members->len; i++) {
        const GroupMember *member = &g_array_index(members, GroupMember, i);
        const Port *port = fabric_port(subnet->fabric, member_port_guid(member));

        if (port && !port_can_carry(port, parameters->mtu, parameters->rate)) {
            ledger_remove_member(ledger, group, member->port_guid);
            last = port->guid;
            count++;
        }
    }
    if (count && group->is_configured)
        g_warning("group members dropped mgid=%016" PRIx64 ":%016" PRIx64 " count=%u port=0x%016" PRIx64
                  " group_mtu=%u group_mbps=%" PRIu32 " reason=\"the group's MTU or rate was raised above theirs\"",
                  parameters->mgid.prefix, parameters->mgid.id, count, last, sa_mtu_bytes(parameters->mtu),
                  sa_rate_mbps(parameters->rate));
}

static void change_group(const Subnet *subnet, Ledger *ledger, const Group *old, const Group *group)
{
    const GroupParameters *was = &old->parameters, *is = &group->parameters;

    ledger_put_group(ledger, group);
    if (!group_parameters_differ(was, is))
        return;
    tell_members(subnet, ledger, group);
    if (is->mtu > was->mtu || sa_rate_mbps(is->rate) > sa_rate_mbps(was->rate))
        drop_weak_members(subnet, ledger, group);
}

/* The IPoIB groups that hosts have made under this broadcast group. The caller frees the array of Group. */
static GArray *groups_under(const Subnet *subnet, const Ledger *ledger, const GroupParameters *broadcast)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(Group));

    if (!mgid_is_broadcast(broadcast->mgid) || !may_tell_hosts(subnet))
        return groups;
    g_autoptr(GArray) mgids = tally_items(ledger->groups_by_pkey, broadcast->pkey & PKEY_BASE);
    Group group;

    for (unsigned i = 0; i < mgids->len; i++) {
        Gid mgid = g_array_index(mgids, Gid, i);

        if (mgid_is_ipoib(mgid) && mgid_scope(mgid) == mgid_scope(broadcast->mgid) &&
            db_group_get(ledger->view, mgid, &group) && !group.is_configured)
            g_array_append_val(groups, group);
    }
    return groups;
}

/* Linux joins each IPoIB group with exactly the parameters of the broadcast group. */
static void follow_broadcast(const Subnet *subnet, Ledger *ledger, const GroupParameters *broadcast)
{
    g_autoptr(GArray) groups = groups_under(subnet, ledger, broadcast);

    for (unsigned i = 0; i < groups->len; i++) {
        const Group *old = &g_array_index(groups, Group, i);
        Group group = {*broadcast, old->mlid, false};

        group.parameters.mgid = old->parameters.mgid;
        change_group(subnet, ledger, old, &group);
    }
}

static void end_configured_group(const Subnet *subnet, Ledger *ledger, const Group *group)
{
    g_autoptr(GArray) others = groups_under(subnet, ledger, &group->parameters);

    end_group(subnet, ledger, group);
    for (unsigned i = 0; i < others->len; i++)
        end_group(subnet, ledger, &g_array_index(others, Group, i));
}

void configured_drop_groups(const Subnet *subnet, Ledger *ledger, uint16_t pkey)
{
    const Partition *partition = subnet_partition(subnet, pkey);
    g_autoptr(GArray) mgids = tally_items(ledger->groups_by_pkey, pkey);
    Group group;

    for (unsigned i = 0; i < mgids->len; i++) {
        if (!db_group_get(ledger->view, g_array_index(mgids, Gid, i), &group))
            continue;
        if (!partition) /* Its members lose the key, which tells them. */
            ledger_delete_group(ledger, &group);
        else if (group.is_configured && !configured_group(partition, group.parameters.mgid))
            end_configured_group(subnet, ledger, &group);
        else
            ledger_end_if_deserted(ledger, &group);
    }
}

static bool put_group(const Subnet *subnet, Ledger *ledger, const Partition *partition,
                      const GroupParameters *parameters)
{
    Group group = {.parameters = *parameters, .is_configured = true}, old;
    bool exists = db_group_get(ledger->view, parameters->mgid, &old);

    if (exists && (old.parameters.pkey & PKEY_BASE) != partition->pkey) {
        if (old.is_configured)
            return false;
        end_group(subnet, ledger, &old); /* Its members belong to another partition. */
        exists = false;
    }
    group.parameters.pkey = partition->pkey | PKEY_FULL;
    group.mlid = exists ? old.mlid : mlids_lowest_free(&ledger->mlids, subnet);
    if (!group.mlid)
        return false;
    if (exists) {
        change_group(subnet, ledger, &old, &group);
    } else {
        ledger_put_group(ledger, &group);
        tell_holders(subnet, ledger, partition);
    }
    follow_broadcast(subnet, ledger, &group.parameters);
    return true;
}

unsigned configured_put_groups(const Subnet *subnet, Ledger *ledger, const Partition *partition)
{
    unsigned lacking = 0;

    for (unsigned i = 0; i < partition->groups->len; i++)
        lacking += !put_group(subnet, ledger, partition, &g_array_index(partition->groups, GroupParameters, i));
    return lacking;
}

void configured_put_default_broadcast(const Subnet *subnet, Ledger *ledger)
{
    const Partition *partition = subnet_partition(subnet, PKEY_DEFAULT);

    for (uint8_t scope = 0; partition && scope < 16; scope++) {
        const GroupParameters *broadcast = configured_group(partition, mgid_broadcast(scope, PKEY_DEFAULT));

        if (broadcast)
            put_group(subnet, ledger, partition, broadcast);
    }
}

typedef struct {
    const DbView *view;
    unsigned strays;
} Census;

static void count_if_stray(const Group *group, void *user)
{
    const GroupParameters *own = &group->parameters;
    Census *census = user;
    Group broadcast;

    census->strays += !group->is_configured && mgid_is_ipoib(own->mgid) &&
                      db_group_get(census->view, mgid_broadcast(mgid_scope(own->mgid), own->pkey), &broadcast) &&
                      broadcast.is_configured && group_parameters_differ(own, &broadcast.parameters);
}

unsigned configured_count_strays(const DbView *view)
{
    Census census = {view, 0};

    db_group_scan(view, count_if_stray, &census);
    return census.strays;
}
