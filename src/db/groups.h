/* db/groups.h: multicast groups and their members, to and from their records. The SA writes them. */
#pragma once
#include "db/view.h"
#include "model/policy.h"

enum { JOIN_FULL = 1, JOIN_NON_MEMBER = 2, JOIN_SEND_ONLY = 4, JOIN_SEND_ONLY_FULL = 8 };

typedef struct {
    GroupParameters parameters;
    uint16_t mlid;
    bool is_configured; /* The policy names it, so it outlives its members. */
} Group;

typedef struct {
    uint64_t port_guid; /* It may be an alias: each of a port's GUIDs joins and leaves for itself. */
    uint8_t join_state; /* JOIN_* bits. 0 if the port is no member. */
    bool is_proxy;      /* Another port joined on its behalf. */
    uint64_t alias_of;  /* The port's own GUID, or 0 if that is `port_guid`. */
    uint64_t proxy;     /* The GUID of the port that joined on its behalf. 0 if none did, or if 0.2.0 took the join. */
} GroupMember;

static inline uint64_t member_port_guid(const GroupMember *member)
{
    return member->alias_of ? member->alias_of : member->port_guid;
}

/* The physical port that sent the join, or 0 if that is not known. */
static inline uint64_t member_sender(const GroupMember *member)
{
    return member->is_proxy ? member->proxy : member_port_guid(member);
}

bool group_parameters_differ(const GroupParameters *a, const GroupParameters *b); /* In more than the MGID. */

bool db_group_of(GBytes *value, Group *group); /* False if `value` is NULL or no group. */
bool db_group_get(const DbView *view, Gid mgid, Group *group);
void db_group_scan(const DbView *view, void (*found)(const Group *group, void *user), void *user);
void db_group_put(DbBatch *batch, const Group *group);
void db_group_delete(DbBatch *batch, const Group *group); /* Not its members. */

GroupMember db_member_of(const DbKey *key, GBytes *value); /* `value` may be NULL. */
GroupMember db_member_get(const DbView *view, const Group *group, uint64_t port_guid);
GArray *db_members_get(const DbView *view, const Group *group); /* Of GroupMember, by GUID. The caller frees it. */
void db_member_put(DbBatch *batch, const Group *group, GroupMember member); /* A join state of 0 deletes. */

/* Reports each membership of each group that has this MLID, under the port's own GUID. One that only sends is
 * no receiver. */
void db_mlid_scan(const DbView *view, uint16_t mlid, void (*found)(uint64_t port_guid, bool is_receiver, void *user),
                  void *user);
