#include "db/overlay.h"

#include "db/format.h"
#include "db/groups.h"
#include "db/heirs.h"
#include "db/lapses.h"
#include "db/policy.h"

enum { DB_LAST_SA_KIND = 29 };

typedef struct {
    const DbView *committed, *base, *overlay;
    DbBatch *merged;
    bool has_policy;
    GHashTable *used_mlids;
} Merge;

static bool is_policy(uint32_t kind)
{
    return (kind >= DB_POLICY && kind <= DB_ACCEPTED_FILES) || (kind >= DB_QOS_POLICY && kind <= DB_REPLACED) ||
           kind == DB_HEIR;
}

static bool is_given_out(uint32_t kind)
{
    return kind == DB_LID || kind == DB_PKEY_HOMES || (kind >= DB_GROUP && kind <= DB_LAST_SA_KIND);
}

static void merge_record(const DbKey *key, GBytes *committed G_GNUC_UNUSED, GBytes *overlaid, void *user)
{
    Merge *merge = user;
    GBytes *original = db_get(merge->base, key);
    bool is_changed = original && overlaid ? !g_bytes_equal(original, overlaid) : original != overlaid;

    if (key->kind == DB_MASTERSHIP || key->kind == DB_MEMBERS || (is_policy(key->kind) && merge->has_policy) ||
        (is_given_out(key->kind) && !is_changed))
        return;
    db_view_set(merge->merged->view, key, overlaid);
}

static void note_mlid(const Group *group, void *used_mlids)
{
    g_hash_table_add(used_mlids, GUINT_TO_POINTER(group->mlid));
}

/* The two sides may have made one group twice, or one may have ended a group that the other joined. */
static void rehouse_member(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    Merge *merge = user;
    Gid mgid = {key->id[1], key->id[2]};
    Group group;
    bool exists = db_group_get(merge->merged->view, mgid, &group);

    if (exists && group.mlid == key->id[0])
        return;
    db_delete(merge->merged, key);
    if (!exists && (db_group_get(merge->overlay, mgid, &group) || db_group_get(merge->committed, mgid, &group)) &&
        g_hash_table_add(merge->used_mlids, GUINT_TO_POINTER(group.mlid))) {
        db_group_put(merge->merged, &group);
        exists = true;
    }
    if (exists)
        db_member_put(merge->merged, &group, db_member_of(key, value));
}

/* Hosts believe what the overlay's master told them last. */
static void stamp_lapse(const DbKey *key, GBytes *overlaid, GBytes *merged, void *user)
{
    Merge *merge = user;
    Group group, now;

    if (!overlaid)
        return;
    if (key->kind == DB_GROUP_MEMBER) {
        GroupMember member = db_member_of(key, overlaid);

        if (member.join_state & ~db_member_of(key, merged).join_state)
            db_lapse_put(merge->merged, member_port_guid(&member));
    } else if (key->kind == DB_ALIAS_BLOCK || key->kind == DB_SUBSCRIPTION) {
        db_lapse_put(merge->merged, key->id[0]);
    } else if (key->kind == DB_GROUP && db_group_of(overlaid, &group) && db_group_of(merged, &now) &&
               group_parameters_differ(&group.parameters, &now.parameters)) {
        db_lapse_put_members(merge->merged, merge->overlay, &group);
    }
}

DbView *db_overlay_merge(const DbView *committed, const DbView *base, const DbView *overlay)
{
    g_autoptr(DbView) start = db_view_new(committed);
    g_autoptr(DbBatch) merged = db_batch_new(start);
    g_autoptr(GHashTable) used_mlids = g_hash_table_new(NULL, NULL);
    Merge merge = {committed, base, overlay, merged, db_get(committed, DB_KEY(DB_POLICY, 0)) != NULL, used_mlids};

    db_compare_all(committed, overlay, merge_record, &merge);

    g_autoptr(DbView) steady = db_view_new(merged->view);

    db_group_scan(steady, note_mlid, used_mlids);
    db_scan(steady, DB_KEY(DB_GROUP_MEMBER, 0), 0, rehouse_member, &merge);

    g_autoptr(DbView) result = db_view_new(merged->view);

    if (db_format(result) >= FORMAT_WITH_HOST_CARE)
        db_compare_all(overlay, result, stamp_lapse, &merge);
    return db_view_ref(merged->view);
}
