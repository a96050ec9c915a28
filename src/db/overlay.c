#include "db/overlay.h"

#include "db/format.h"
#include "db/groups.h"
#include "db/kinds.h"
#include "db/lapses.h"
#include "mad/attributes.h"

typedef struct {
    const DbView *committed, *base, *overlay;
    DbBatch *merged;
    bool has_policy;
    GHashTable *used_mlids, *new_mlids; /* After the merge, and those that the overlay has given out. */
} Merge;

static bool are_equal(GBytes *a, GBytes *b)
{
    return a && b ? g_bytes_equal(a, b) : a == b;
}

static bool overlay_wins(const Merge *merge, const DbKey *key, GBytes *committed, GBytes *overlaid)
{
    const KindInfo *info = db_kind_info(key->kind);

    switch (info->merge) {
    case COMMITTED_WINS: /* A founder without a quorum makes the first policy, or restores it, in its overlay. */
        return !merge->has_policy && info->writer != WRITER_ROLE;
    case COMMITTED_CHANGE_WINS:
        return are_equal(committed, db_get(merge->base, key));
    case CHANGED_WINS:
        return !are_equal(overlaid, db_get(merge->base, key));
    case OVERLAY_WINS:
        break;
    }
    return true;
}

static void merge_record(const DbKey *key, GBytes *committed, GBytes *overlaid, void *user)
{
    Merge *merge = user;
    Group group;

    if (!overlay_wins(merge, key, committed, overlaid))
        return;
    db_view_set(merge->merged->view, key, overlaid);
    if (key->kind == DB_GROUP && db_group_of(overlaid, &group))
        g_hash_table_add(merge->new_mlids, GUINT_TO_POINTER(group.mlid));
}

static void note_mlid(const Group *group, void *used_mlids)
{
    g_hash_table_add(used_mlids, GUINT_TO_POINTER(group->mlid));
}

/* A member whose data was wiped gives out its range of MLIDs again. Hosts use the overlay's, so the other group moves.
 */
static void move_displaced_group(const Group *group, void *user)
{
    Merge *merge = user;
    Group moved = *group, known;

    if (!g_hash_table_contains(merge->new_mlids, GUINT_TO_POINTER(group->mlid)) ||
        (db_group_get(merge->overlay, group->parameters.mgid, &known) && known.mlid == group->mlid))
        return;
    for (moved.mlid = MLID_FIRST; !g_hash_table_add(merge->used_mlids, GUINT_TO_POINTER(moved.mlid));)
        moved.mlid++;
    if (db_format(merge->committed) >= FORMAT_WITH_HOST_CARE)
        db_lapse_put_members(merge->merged, merge->committed, group);
    db_group_put(merge->merged, &moved);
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
    g_autoptr(GHashTable) used_mlids = g_hash_table_new(NULL, NULL), new_mlids = g_hash_table_new(NULL, NULL);
    Merge merge = {committed,  base,     overlay, merged, db_get(committed, DB_KEY(DB_POLICY, 0)) != NULL,
                   used_mlids, new_mlids};

    db_compare_all(committed, overlay, merge_record, &merge);

    g_autoptr(DbView) steady = db_view_new(merged->view);

    db_group_scan(steady, note_mlid, used_mlids);
    db_group_scan(steady, move_displaced_group, &merge);
    db_scan(steady, DB_KEY(DB_GROUP_MEMBER, 0), 0, rehouse_member, &merge);

    g_autoptr(DbView) result = db_view_new(merged->view);

    if (db_format(result) >= FORMAT_WITH_HOST_CARE)
        db_compare_all(overlay, result, stamp_lapse, &merge);
    return db_view_ref(merged->view);
}
