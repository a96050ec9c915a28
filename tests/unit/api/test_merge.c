/* The merge of a file's edit into the policy, against a plain model of it. */
#include "api/policy/merge.h"
#include "unit/testing.h"

#include "api/policy/edit.h"

enum { SLOTS = 4, VALUES = 4, ROUNDS = 1500 };

/* A value for each of a few partitions or options. 0 leaves it out. */
typedef struct {
    int values[SLOTS];
} Content;

static DbView *view_of_text(PolicyFile part, const char *text)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) batch = db_batch_new(empty);
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    FabricOptions defaults = fabric_options_default();

    db_options_put(batch, 1, &defaults);
    assert_true(edit_put_file(batch, part, "file", bytes, NULL));
    return db_view_ref(batch->view);
}

static DbView *view_of(PolicyFile part, Content content)
{
    static const char *const keys[SLOTS] = {"lmc", "sm_sl", "subnet_timeout", "m_key"};
    static const char *const rules[VALUES] = {NULL, ": 0x10001", ": 0x10001=full", ", ipoib : 0x10001, 0x10002"};
    g_autoptr(GString) text = g_string_new(part == FILE_PARTITIONS ? "Default=0x7fff : ALL ;\n" : "");

    for (int slot = 0; slot < SLOTS; slot++) {
        if (content.values[slot] && part == FILE_PARTITIONS)
            g_string_append_printf(text, "t%d=%d %s ;\n", slot, slot + 1, rules[content.values[slot]]);
        else if (content.values[slot])
            g_string_append_printf(text, "%s %d\n", keys[slot], content.values[slot]);
    }
    return view_of_text(part, text->str);
}

static Content edited(GRand *random, Content content, int percent)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (g_rand_int_range(random, 0, 100) < percent)
            content.values[slot] = g_rand_int_range(random, 0, VALUES);
    return content;
}

/* Takes the views, and returns the digest of the outcome. */
static uint64_t merge(PolicyFile part, DbView *base, DbView *file, DbView *policy, GError **error)
{
    g_autoptr(GArray) items = merge_items(base, part);
    g_autoptr(DbBatch) batch = db_batch_new(policy);

    assert_true(merge_part(batch, part, items, NULL, file, error) || db_batch_is_empty(batch));
    db_view_unref(base);
    db_view_unref(file);
    db_view_unref(policy);
    return db_policy_digest(batch->view, part);
}

static void test_each_side_keeps_its_edits_or_nothing_changes(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned conflicts = 0;

    for (unsigned round = 0; round < ROUNDS; round++) {
        PolicyFile part = round % 2 ? FILE_PARTITIONS : FILE_OPTIONS;
        Content base = edited(random, (Content){0}, 100), file = edited(random, base, 40);
        Content policy = edited(random, base, 40), wanted = policy;
        bool has_conflict = false;

        for (int slot = 0; slot < SLOTS; slot++) {
            if (file.values[slot] == base.values[slot])
                continue;
            has_conflict |= policy.values[slot] != base.values[slot] && policy.values[slot] != file.values[slot];
            wanted.values[slot] = file.values[slot];
        }
        g_autoptr(DbView) expected = view_of(part, has_conflict ? policy : wanted);
        g_autoptr(GError) error = NULL;

        assert_int_equal(merge(part, view_of(part, base), view_of(part, file), view_of(part, policy), &error),
                         db_policy_digest(expected, part));
        assert_int_equal(error != NULL, has_conflict);
        conflicts += has_conflict;
    }
    assert_in_range(conflicts, ROUNDS / 10, ROUNDS / 2);
}

static void assert_conflict(PolicyFile part, const char *base, const char *file, const char *policy, const char *names)
{
    g_autoptr(GError) error = NULL;

    merge(part, view_of_text(part, base), view_of_text(part, file), view_of_text(part, policy), &error);
    assert_non_null(error);
    assert_string_equal(error->message, names);
}

static void test_tenant_that_a_command_removed_does_not_return_under_another_key(void **state G_GNUC_UNUSED)
{
    assert_conflict(FILE_PARTITIONS, "a : 0x10001 ; b : 0x10002 ;", "b : 0x10002 ;", "a : 0x10001 ;", "b (0x0001)");
}

static void test_two_partitions_never_get_one_name_or_one_group(void **state G_GNUC_UNUSED)
{
    assert_conflict(FILE_PARTITIONS, "a=1 : ;", "a=1 : ; blue=2 : ;", "a=1 : ; BLUE=3 : ;", "BLUE (0x0003)");
    assert_conflict(FILE_PARTITIONS, "a=1 : ; b=2 : ;", "a=1 : mgid=ff12::7\n; b=2 : ;",
                    "a=1 : ; b=2 : mgid=ff12::7\n;", "b (0x0002)");
}

static void test_qos_policy_is_one_item(void **state G_GNUC_UNUSED)
{
    assert_conflict(FILE_QOS, "", "qos-ulps\ndefault : 1\nend-qos-ulps\n", "qos-ulps\ndefault : 2\nend-qos-ulps\n",
                    "the QoS policy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_side_keeps_its_edits_or_nothing_changes),
        cmocka_unit_test(test_tenant_that_a_command_removed_does_not_return_under_another_key),
        cmocka_unit_test(test_two_partitions_never_get_one_name_or_one_group),
        cmocka_unit_test(test_qos_policy_is_one_item),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
