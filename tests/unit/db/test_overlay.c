/* What a master did without a quorum, joined to what is committed. */
#include "unit/testing.h"

#include "base/message.h"
#include "db/format.h"
#include "db/heirs.h"
#include "db/lapses.h"
#include "db/m_keys.h"
#include "db/overlay.h"
#include "db/policy.h"
#include "proto/mastership.pb-c.h"

static void put(DbView *view, const DbKey *key, const char *text)
{
    g_autoptr(GBytes) value = g_bytes_new_static(text, strlen(text) + 1);

    db_view_set(view, key, value);
}

static const char *text_at(const DbView *view, const DbKey *key)
{
    GBytes *value = db_get(view, key);

    return value ? g_bytes_get_data(value, NULL) : "none";
}

static void test_what_vanished_or_came_back_in_holdover_is_remembered(void **state G_GNUC_UNUSED)
{
    g_autoptr(DbView) base = db_view_new(NULL);

    put(base, DB_KEY(DB_POLICY, 0), "policy");
    put(base, DB_KEY(DB_ABSENCE, 1, 0), "a switch");
    g_autoptr(DbView) overlay = db_view_new(base);

    db_view_set(overlay, DB_KEY(DB_ABSENCE, 1, 0), NULL);
    put(overlay, DB_KEY(DB_ABSENCE, 2, 7), "a link");
    g_autoptr(DbView) merged = db_overlay_merge(base, base, overlay);

    assert_string_equal(text_at(merged, DB_KEY(DB_ABSENCE, 1, 0)), "none");
    assert_string_equal(text_at(merged, DB_KEY(DB_ABSENCE, 2, 7)), "a link");
}

static void test_the_committed_members_and_policy_stand(void **state G_GNUC_UNUSED)
{
    g_autoptr(DbView) base = db_view_new(NULL);

    put(base, DB_KEY(DB_POLICY, 0), "old");
    put(base, DB_KEY(DB_MEMBERS, 0), "three");
    g_autoptr(DbView) committed = db_view_new(base);

    put(committed, DB_KEY(DB_POLICY, 0), "new");
    put(committed, DB_KEY(DB_MEMBERS, 0), "four");
    g_autoptr(DbView) merged = db_overlay_merge(committed, base, base);

    assert_string_equal(text_at(merged, DB_KEY(DB_POLICY, 0)), "new");
    assert_string_equal(text_at(merged, DB_KEY(DB_MEMBERS, 0)), "four");
}

static void test_every_part_of_a_policy_that_was_committed_meanwhile_stands(void **state G_GNUC_UNUSED)
{
    static const uint32_t kinds[] = {DB_POLICY,   DB_PARTITION, DB_ACCEPTED_FILES, DB_QOS_POLICY, DB_REVISION,
                                     DB_REPLACED, DB_HEIR};
    g_autoptr(DbView) base = db_view_new(NULL);
    g_autoptr(DbView) committed = db_view_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        put(base, DB_KEY(kinds[i], 0), "old");
        put(committed, DB_KEY(kinds[i], 0), "changed");
        put(committed, DB_KEY(kinds[i], 1), "added");
    }
    g_autoptr(DbView) merged = db_overlay_merge(committed, base, base);

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        assert_string_equal(text_at(merged, DB_KEY(kinds[i], 0)), "changed");
        assert_string_equal(text_at(merged, DB_KEY(kinds[i], 1)), "added");
    }
}

/* The group's id is also the GUID of its one member. */
static DbView *view_with_group(const DbView *base, uint64_t id, uint16_t mlid)
{
    g_autoptr(DbView) start = db_view_new(base);
    g_autoptr(DbBatch) batch = db_batch_new(start);
    Group group = {.parameters.mgid.id = id, .mlid = mlid};
    Pb__Mastership mastership = PB__MASTERSHIP__INIT;

    mastership.format = CLUSTER_FORMAT;
    db_put_message(batch, DB_KEY(DB_MASTERSHIP, 0), &mastership.base);
    db_group_put(batch, &group);
    db_member_put(batch, &group, (GroupMember){.port_guid = id, .join_state = 1});
    return db_view_new(batch->view);
}

static void
test_a_group_whose_mlid_a_wiped_member_gave_out_again_moves_and_its_hosts_are_told(void **state G_GNUC_UNUSED)
{
    g_autoptr(DbView) nothing = db_view_new(NULL), first = view_with_group(nothing, 1, 0xc000);
    g_autoptr(DbView) committed = view_with_group(first, 2, 0xc051), overlay = view_with_group(nothing, 3, 0xc051);
    g_autoptr(DbView) merged = db_overlay_merge(committed, nothing, overlay);
    static const uint16_t mlids[] = {[1] = 0xc000, [2] = 0xc001, [3] = 0xc051};

    for (uint64_t id = 1; id <= 3; id++) {
        Group group;

        assert_true(db_group_get(merged, (Gid){.id = id}, &group));
        assert_int_equal(group.mlid, mlids[id]);
        assert_int_equal(db_member_get(merged, &group, id).join_state, 1);
        assert_int_equal(db_lapse_get(merged, id) != 0, id == 2);
    }
}

static void test_a_wiped_member_does_not_cost_the_cluster_the_secret_of_its_keys(void **state G_GNUC_UNUSED)
{
    g_autoptr(DbView) nothing = db_view_new(NULL), base = db_view_new(NULL);

    put(base, DB_KEY(DB_POLICY, 0), "policy");
    g_autoptr(DbBatch) batch = db_batch_new(base);

    assert_true(db_key_secret_create(batch));
    g_autoptr(DbView) committed = db_view_new(batch->view), merged = db_overlay_merge(committed, nothing, nothing);
    KeySecret before = db_key_secret_get(committed), after = db_key_secret_get(merged);

    assert_true(after.exists);
    assert_memory_equal(after.bytes, before.bytes, sizeof after.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_vanished_or_came_back_in_holdover_is_remembered),
        cmocka_unit_test(test_the_committed_members_and_policy_stand),
        cmocka_unit_test(test_every_part_of_a_policy_that_was_committed_meanwhile_stands),
        cmocka_unit_test(test_a_group_whose_mlid_a_wiped_member_gave_out_again_moves_and_its_hosts_are_told),
        cmocka_unit_test(test_a_wiped_member_does_not_cost_the_cluster_the_secret_of_its_keys)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
