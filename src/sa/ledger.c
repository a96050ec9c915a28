#include "sa/ledger.h"

void ledger_init(Ledger *ledger)
{
    *ledger = (Ledger){.view = db_view_new(NULL),
                       .groups_by_pkey = tally_new(),
                       .groups_by_port = tally_new(),
                       .full_members = tally_new()};
    mlids_init(&ledger->mlids);
    accounts_init(&ledger->memberships, (Bounds){SA_SURE_PORT_GROUPS, SA_MAX_PORT_GROUPS, SA_MAX_MEMBERSHIPS});
    accounts_init(&ledger->services, (Bounds){SA_SURE_PORT_SERVICES, SA_MAX_PORT_SERVICES, SA_MAX_SERVICES});
}

void ledger_clear(Ledger *ledger)
{
    db_view_unref(ledger->view);
    g_hash_table_unref(ledger->groups_by_pkey);
    g_hash_table_unref(ledger->groups_by_port);
    g_hash_table_unref(ledger->full_members);
    mlids_clear(&ledger->mlids);
    accounts_clear(&ledger->memberships);
    accounts_clear(&ledger->services);
}

static void count_group(Ledger *ledger, const Group *group, int change)
{
    tally_add(ledger->groups_by_pkey, group->parameters.pkey & PKEY_BASE, group->parameters.mgid, change);
    mlids_count(&ledger->mlids, group, change);
}

static bool is_full(const GroupMember *member)
{
    return member->join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL);
}

static void count_member(Ledger *ledger, uint64_t mlid, Gid mgid, const GroupMember *before, const GroupMember *after)
{
    if (after->join_state)
        accounts_charge(&ledger->memberships, member_sender(after));
    if (before->join_state)
        accounts_refund(&ledger->memberships, member_sender(before));
    tally_add(ledger->groups_by_port, after->port_guid, mgid, !!after->join_state - !!before->join_state);
    tally_add(ledger->full_members, mlid, mgid, is_full(after) - is_full(before));
}

static void follow_group(const DbKey *key G_GNUC_UNUSED, GBytes *before, GBytes *after, void *ledger)
{
    Group group;

    if (db_group_of(before, &group))
        count_group(ledger, &group, -1);
    if (db_group_of(after, &group))
        count_group(ledger, &group, 1);
}

static void follow_member(const DbKey *key, GBytes *before, GBytes *after, void *ledger)
{
    GroupMember old = db_member_of(key, before), member = db_member_of(key, after);

    count_member(ledger, key->id[0], (Gid){key->id[1], key->id[2]}, &old, &member);
}

static void follow_service(const DbKey *key, GBytes *before, GBytes *after, void *user)
{
    Ledger *ledger = user;
    Service service;

    if (db_service_of(key, after, &service))
        accounts_charge(&ledger->services, service.owner);
    if (db_service_of(key, before, &service))
        accounts_refund(&ledger->services, service.owner);
}

void ledger_follow(Ledger *ledger, DbView *view)
{
    g_autoptr(DbView) before = ledger->view;

    ledger->view = db_view_ref(view);
    db_compare(before, view, DB_KEY(DB_GROUP, 0), 0, follow_group, ledger);
    db_compare(before, view, DB_KEY(DB_GROUP_MEMBER, 0), 0, follow_member, ledger);
    db_compare(before, view, DB_KEY(DB_SERVICE, 0), 0, follow_service, ledger);
}

void ledger_open(Ledger *ledger, DbView *view, uint64_t fence_token)
{
    ledger_follow(ledger, view);
    ledger->batch = db_batch_new(view);
    ledger->fence_token = fence_token;
    ledger->batches++;
    db_view_unref(ledger->view);
    ledger->view = db_view_ref(ledger->batch->view);
}

DbBatch *ledger_close(Ledger *ledger)
{
    db_view_unref(ledger->view);
    ledger->view = db_view_new(ledger->batch->view); /* The batch goes to another thread. */
    return g_steal_pointer(&ledger->batch);
}

void ledger_change_member(Ledger *ledger, const Group *group, const GroupMember *old, const GroupMember *member)
{
    count_member(ledger, group->mlid, group->parameters.mgid, old, member);
    db_member_put(ledger->batch, group, *member);
}

static void delete_member(Ledger *ledger, const Group *group, const GroupMember *member)
{
    ledger_change_member(ledger, group, member, &(GroupMember){.port_guid = member->port_guid});
}

void ledger_put_group(Ledger *ledger, const Group *group)
{
    Group old;

    if (db_group_get(ledger->view, group->parameters.mgid, &old))
        count_group(ledger, &old, -1);
    count_group(ledger, group, 1);
    db_group_put(ledger->batch, group);
}

void ledger_delete_group(Ledger *ledger, const Group *group)
{
    g_autoptr(GArray) members = db_members_get(ledger->view, group);

    for (unsigned i = 0; i < members->len; i++)
        delete_member(ledger, group, &g_array_index(members, GroupMember, i));
    count_group(ledger, group, -1);
    db_group_delete(ledger->batch, group);
}

void ledger_end_if_deserted(Ledger *ledger, const Group *group)
{
    if (!group->is_configured && !tally_count(ledger->full_members, group->mlid, group->parameters.mgid))
        ledger_delete_group(ledger, group);
}

void ledger_remove_member(Ledger *ledger, const Group *group, uint64_t port_guid)
{
    GroupMember member = db_member_get(ledger->view, group, port_guid);

    delete_member(ledger, group, &member);
    ledger_end_if_deserted(ledger, group);
}

void ledger_leave_groups(Ledger *ledger, uint64_t port_guid, bool (*stays)(const Group *group, const void *user),
                         const void *user)
{
    g_autoptr(GArray) mgids = tally_items(ledger->groups_by_port, port_guid);
    Group group;

    for (unsigned i = 0; i < mgids->len; i++)
        if (db_group_get(ledger->view, g_array_index(mgids, Gid, i), &group) && !(stays && stays(&group, user)))
            ledger_remove_member(ledger, &group, port_guid);
}

/* A port that turns up with the GUID of an alias outranks it, and its groups are its own. */
typedef struct {
    const Ledger *ledger;
    uint64_t alias;
} Alias;

static bool is_not_the_aliases(const Group *group, const void *user)
{
    const Alias *alias = user;

    return !db_member_get(alias->ledger->view, group, alias->alias).alias_of;
}

void ledger_put_aliases(Ledger *ledger, uint64_t port_guid, unsigned block, const AliasBlock *aliases)
{
    AliasBlock old = db_alias_block_get(ledger->view, port_guid, block);

    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        if (old.guids[i] && old.guids[i] != aliases->guids[i])
            ledger_leave_groups(ledger, old.guids[i], is_not_the_aliases, &(Alias){ledger, old.guids[i]});
    db_alias_block_put(ledger->batch, port_guid, block, aliases);
}

void ledger_set_service(Ledger *ledger, const DbKey *key, GBytes *value)
{
    follow_service(key, db_get(ledger->view, key), value, ledger);
    db_view_set(ledger->view, key, value);
}
