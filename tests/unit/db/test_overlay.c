/* What a master did without a quorum, joined to what is committed. */
#include "unit/testing.h"

#include "db/heirs.h"
#include "db/overlay.h"
#include "db/policy.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_vanished_or_came_back_in_holdover_is_remembered),
        cmocka_unit_test(test_the_committed_members_and_policy_stand),
        cmocka_unit_test(test_every_part_of_a_policy_that_was_committed_meanwhile_stands)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
