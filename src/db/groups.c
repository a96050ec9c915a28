#include "db/groups.h"

#include "base/message.h"
#include "db/policy.h"
#include "mad/attributes.h"
#include "proto/sa.pb-c.h"

#define GROUP_KEY(mgid) DB_KEY(DB_GROUP, (mgid).prefix, (mgid).id)
#define MEMBER_KEY(group, guid)                                                                                        \
    DB_KEY(DB_GROUP_MEMBER, (group)->mlid, (group)->parameters.mgid.prefix, (group)->parameters.mgid.id, guid)

bool group_parameters_differ(const GroupParameters *a, const GroupParameters *b)
{
    return memcmp(&a->qkey, &b->qkey, offsetof(GroupParameters, scope) + 1 - offsetof(GroupParameters, qkey)) != 0;
}

bool db_group_of(GBytes *value, Group *group)
{
    scoped_message Pb__Group *record = value ? message_unpack(&pb__group__descriptor, value) : NULL;

    if (!record || !record->parameters || record->mlid < MLID_FIRST || record->mlid > MLID_LAST)
        return false;
    *group = (Group){db_group_parameters_of(record->parameters), (uint16_t)record->mlid, record->is_configured};
    return true;
}

bool db_group_get(const DbView *view, Gid mgid, Group *group)
{
    return db_group_of(db_get(view, GROUP_KEY(mgid)), group);
}

typedef struct {
    void (*found)(const Group *group, void *user);
    void *user;
} GroupScan;

static void report_group(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const GroupScan *scan = user;
    Group group;

    if (db_group_of(after, &group))
        scan->found(&group, scan->user);
}

void db_group_scan(const DbView *view, void (*found)(const Group *group, void *user), void *user)
{
    db_scan(view, DB_KEY(DB_GROUP, 0), 0, report_group, &(GroupScan){found, user});
}

void db_group_put(DbBatch *batch, const Group *group)
{
    Pb__GroupParameters parameters = db_group_parameters_record(&group->parameters);
    Pb__Group record = PB__GROUP__INIT;

    record.parameters = &parameters;
    record.mlid = group->mlid;
    record.is_configured = group->is_configured;
    db_put_message(batch, GROUP_KEY(group->parameters.mgid), &record.base);
}

void db_group_delete(DbBatch *batch, const Group *group)
{
    db_delete(batch, GROUP_KEY(group->parameters.mgid));
}

GroupMember db_member_of(const DbKey *key, GBytes *value)
{
    scoped_message Pb__GroupMember *record = value ? message_unpack(&pb__group_member__descriptor, value) : NULL;

    if (!record)
        return (GroupMember){.port_guid = key->id[3]};
    return (GroupMember){key->id[3], (uint8_t)record->join_state, record->is_proxy, record->alias_of, record->proxy};
}

GroupMember db_member_get(const DbView *view, const Group *group, uint64_t port_guid)
{
    const DbKey *key = MEMBER_KEY(group, port_guid);

    return db_member_of(key, db_get(view, key));
}

static void collect_member(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *members)
{
    GroupMember member = db_member_of(key, after);

    g_array_append_val(members, member);
}

GArray *db_members_get(const DbView *view, const Group *group)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(GroupMember));

    db_scan(view, MEMBER_KEY(group, 0), 3, collect_member, members);
    return members;
}

void db_member_put(DbBatch *batch, const Group *group, GroupMember member)
{
    Pb__GroupMember record = PB__GROUP_MEMBER__INIT;

    record.join_state = member.join_state;
    record.is_proxy = member.is_proxy;
    record.alias_of = member.alias_of;
    record.proxy = member.proxy;
    if (member.join_state)
        db_put_message(batch, MEMBER_KEY(group, member.port_guid), &record.base);
    else
        db_delete(batch, MEMBER_KEY(group, member.port_guid));
}

typedef struct {
    void (*found)(uint64_t port_guid, bool is_receiver, void *user);
    void *user;
} MlidScan;

static void report_member(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const MlidScan *scan = user;
    GroupMember member = db_member_of(key, after);

    scan->found(member_port_guid(&member), member.join_state & (JOIN_FULL | JOIN_NON_MEMBER), scan->user);
}

void db_mlid_scan(const DbView *view, uint16_t mlid, void (*found)(uint64_t port_guid, bool is_receiver, void *user),
                  void *user)
{
    db_scan(view, DB_KEY(DB_GROUP_MEMBER, mlid), 1, report_member, &(MlidScan){found, user});
}
