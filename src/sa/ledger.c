#include "sa/ledger.h"

#include "mad/attributes.h"

void ledger_init(Ledger *ledger)
{
    *ledger = (Ledger){.view = db_view_new(NULL),
                       .groups_by_pkey = tally_new(),
                       .groups_by_mlid = tally_new(),
                       .groups_by_port = tally_new(),
                       .full_members = tally_new(),
                       .services_by_owner = tally_new(),
                       .first_free_mlid = MLID_FIRST};
}

void ledger_clear(Ledger *ledger)
{
    db_view_unref(ledger->view);
    g_hash_table_unref(ledger->groups_by_pkey);
    g_hash_table_unref(ledger->groups_by_mlid);
    g_hash_table_unref(ledger->groups_by_port);
    g_hash_table_unref(ledger->full_members);
    g_hash_table_unref(ledger->services_by_owner);
}

static void count_group(Ledger *ledger, const Group *group, int change)
{
    tally_add(ledger->groups_by_pkey, group->parameters.pkey & PKEY_BASE, group->parameters.mgid, change);
    tally_add(ledger->groups_by_mlid, group->mlid, group->parameters.mgid, change);
    if (change < 0)
        ledger->first_free_mlid = MIN(ledger->first_free_mlid, group->mlid);
}

static bool is_full(GroupMember member)
{
    return member.join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL);
}

static void count_member(Ledger *ledger, uint64_t mlid, Gid mgid, GroupMember before, GroupMember after)
{
    int change = !!after.join_state - !!before.join_state;

    ledger->memberships += (unsigned)change;
    tally_add(ledger->groups_by_port, after.port_guid, mgid, change);
    tally_add(ledger->full_members, mlid, mgid, is_full(after) - is_full(before));
}

static void count_service(Ledger *ledger, const DbKey *key, GBytes *value, int change)
{
    Service service;

    if (!db_service_of(key, value, &service))
        return;
    ledger->services += (unsigned)change;
    tally_add(ledger->services_by_owner, service.owner, (Gid){0}, change);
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
    count_member(ledger, key->id[0], (Gid){key->id[1], key->id[2]}, db_member_of(key, before),
                 db_member_of(key, after));
}

static void follow_service(const DbKey *key, GBytes *before, GBytes *after, void *ledger)
{
    count_service(ledger, key, before, -1);
    count_service(ledger, key, after, 1);
}

void ledger_follow(Ledger *ledger, DbView *view)
{
    g_autoptr(DbView) before = ledger->view;

    ledger->view = db_view_ref(view);
    db_compare(before, view, DB_KEY(DB_GROUP, 0), 0, follow_group, ledger);
    db_compare(before, view, DB_KEY(DB_GROUP_MEMBER, 0), 0, follow_member, ledger);
    db_compare(before, view, DB_KEY(DB_SERVICE, 0), 0, follow_service, ledger);
}

void ledger_open(Ledger *ledger, DbView *view, uint64_t epoch)
{
    ledger_follow(ledger, view);
    ledger->batch = db_batch_new(view);
    ledger->epoch = epoch;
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

uint16_t ledger_free_mlid(Ledger *ledger, unsigned mlid_count)
{
    while (tally_size(ledger->groups_by_mlid, ledger->first_free_mlid))
        ledger->first_free_mlid++;
    return ledger->first_free_mlid < MLID_FIRST + mlid_count ? ledger->first_free_mlid : 0;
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
        ledger_put_member(ledger, group, (GroupMember){.port_guid = g_array_index(members, GroupMember, i).port_guid});
    count_group(ledger, group, -1);
    db_group_delete(ledger->batch, group);
}

void ledger_put_member(Ledger *ledger, const Group *group, GroupMember member)
{
    count_member(ledger, group->mlid, group->parameters.mgid, db_member_get(ledger->view, group, member.port_guid),
                 member);
    db_member_put(ledger->batch, group, member);
}

void ledger_end_if_deserted(Ledger *ledger, const Group *group)
{
    if (!group->is_configured && !tally_count(ledger->full_members, group->mlid, group->parameters.mgid))
        ledger_delete_group(ledger, group);
}

void ledger_set_service(Ledger *ledger, const DbKey *key, GBytes *value)
{
    follow_service(key, db_get(ledger->view, key), value, ledger);
    db_view_set(ledger->view, key, value);
}
