/* What a master did without a quorum, joined to what is committed. */
#include "unit/testing.h"

#include "db/overlay.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_what_vanished_or_came_back_in_holdover_is_remembered),
                                       cmocka_unit_test(test_the_committed_members_and_policy_stand)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
