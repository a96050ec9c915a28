/* The table of record kinds, and what follows from each of its columns. */
#include "unit/testing.h"

#include "base/message.h"
#include "db/format.h"
#include "db/history.h"
#include "db/kinds.h"
#include "db/overlay.h"
#include "db/parts.h"
#include "proto/mastership.pb-c.h"

enum { UNKNOWN_KIND = 200, UNKNOWN_BESIDE_THE_SA = 29, NONE = -1 };

/* A value that is no message of any kind. */
static void put(DbView *view, uint32_t kind, uint64_t id, int mark)
{
    g_autoptr(GBytes) value = mark == NONE ? NULL : g_bytes_new((uint8_t[]){0xff, (uint8_t)mark}, 2);

    db_view_set(view, DB_KEY(kind, id), value);
}

static DbView *founded_view(unsigned format)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) batch = db_batch_new(empty);
    Pb__Mastership mastership = PB__MASTERSHIP__INIT;
    FabricOptions options = fabric_options_default();

    mastership.format = format;
    db_put_message(batch, DB_KEY(DB_MASTERSHIP, 0), &mastership.base);
    db_options_put(batch, 1, &options);
    return db_view_new(batch->view);
}

static int merged_mark(uint32_t kind, int in_base, int in_committed, int in_overlay)
{
    g_autoptr(DbView) base = founded_view(CLUSTER_FORMAT), committed = db_view_new(base), overlay = db_view_new(base);

    put(base, kind, 7, in_base);
    put(committed, kind, 7, in_committed);
    put(overlay, kind, 7, in_overlay);
    g_autoptr(DbView) merged = db_overlay_merge(committed, base, overlay);
    GBytes *value = db_get(merged, DB_KEY(kind, 7));

    return value ? ((const uint8_t *)g_bytes_get_data(value, NULL))[1] : NONE;
}

static void test_a_holdover_undoes_nothing_that_an_operator_or_a_newer_build_committed(void **state G_GNUC_UNUSED)
{
    static const uint32_t kinds[] = {
        DB_MASTERSHIP,     DB_MEMBERS,    DB_POLICY, DB_PARTITION, DB_QOS_POLICY, DB_REVISION,          DB_REPLACED,
        DB_ACCEPTED_FILES, DB_QUARANTINE, DB_HEIR,   DB_ABSENCE,   UNKNOWN_KIND,  UNKNOWN_BESIDE_THE_SA};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        assert_int_equal(merged_mark(kinds[i], NONE, 1, NONE), 1);
        assert_int_equal(merged_mark(kinds[i], 1, NONE, 1), NONE);
        assert_int_equal(merged_mark(kinds[i], 1, 2, 1), 2);
        assert_int_equal(merged_mark(kinds[i], NONE, 2, 3), 2);
        assert_int_equal(merged_mark(kinds[i], 1, NONE, 3), NONE);
    }
}

static void test_each_kind_is_merged_by_its_rule(void **state G_GNUC_UNUSED)
{
    FOR_EACH_KIND (info) {
        MergeRule rule = info->merge;

        assert_ptr_equal(db_kind_info(info->kind), info);
        assert_in_range(info->since_format, 1, CLUSTER_FORMAT);
        if (info->writer == WRITER_ROLE || info->writer == WRITER_EDITOR || info->is_policy)
            assert_int_equal(rule, COMMITTED_WINS);
        if (info->kind == DB_GROUP_MEMBER) /* It goes unless its group is there too. */
            continue;
        assert_int_equal(merged_mark(info->kind, 1, 2, 1), rule == OVERLAY_WINS ? 1 : 2);
        assert_int_equal(merged_mark(info->kind, 1, 1, 3), rule == COMMITTED_WINS ? 1 : 3);
        assert_int_equal(merged_mark(info->kind, 1, 2, 3), rule == OVERLAY_WINS || rule == CHANGED_WINS ? 3 : 2);
    }
}

static DbBatch *batch_with(DbView *base, uint32_t kind, size_t size)
{
    DbBatch *batch = db_batch_new(base);
    g_autofree void *zeros = g_malloc0(size);

    db_put(batch, DB_KEY(kind, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX), zeros, size);
    return batch;
}

static void assert_goes_through_the_log(const DbBatch *batch)
{
    g_autoptr(GPtrArray) parts = db_parts_encode(batch->base, batch->view);
    g_autoptr(DbView) copy = db_view_new(batch->base);

    for (unsigned i = 0; i < parts->len; i++)
        assert_true(db_part_apply(copy, g_bytes_get_data(parts->pdata[i], NULL), g_bytes_get_size(parts->pdata[i])));
    assert_int_equal(copy->digest, batch->view->digest);
}

static void test_the_largest_record_of_each_kind_is_logged_and_a_larger_one_is_an_error(void **state G_GNUC_UNUSED)
{
    g_autoptr(DbView) base = founded_view(CLUSTER_FORMAT);

    FOR_EACH_KIND (info) {
        g_autoptr(DbBatch) largest = batch_with(base, info->kind, info->max_bytes);
        g_autoptr(DbBatch) larger = batch_with(base, info->kind, info->max_bytes + 1);
        g_autoptr(GError) error = NULL;

        assert_true(db_batch_fits(largest, NULL));
        assert_goes_through_the_log(largest);
        assert_false(db_batch_fits(larger, &error));
        assert_non_null(strstr(error->message, info->name));
    }
}

/* The next revision deletes a record of the policy that is as large as can be. */
static DbBatch *replace_largest(const KindInfo *info, unsigned format)
{
    g_autoptr(DbView) base = founded_view(format);
    g_autoptr(GBytes) value = g_bytes_new_take(g_malloc0(info->max_bytes), info->max_bytes);
    FabricOptions options = fabric_options_default();
    Pb__Revision note = PB__REVISION__INIT;

    db_view_set(base, DB_KEY(info->kind, 0), value);
    DbBatch *batch = db_batch_new(base);

    db_delete(batch, DB_KEY(info->kind, 0));
    db_options_put(batch, 2, &options);
    db_history_add(batch, &note);
    return batch;
}

static void test_the_history_has_room_for_any_record_of_the_policy_once_no_member_is_old(void **state G_GNUC_UNUSED)
{
    FOR_EACH_KIND (info) {
        if (!info->is_policy)
            continue;
        g_autoptr(DbBatch) batch = replace_largest(info, CLUSTER_FORMAT);
        g_autoptr(DbBatch) early = replace_largest(info, FORMAT_WITH_MEMBERS);
        g_autoptr(GError) error = NULL;

        assert_non_null(db_get(batch->view, DB_KEY(DB_REPLACED, 2, info->kind, 0)));
        assert_true(db_batch_fits(batch, NULL));
        assert_goes_through_the_log(batch);
        assert_false(db_batch_fits(early, &error));
        assert_non_null(strstr(error->message, "upgrade finalize"));
    }
}

static void test_a_kind_has_one_writer_and_waits_for_its_format(void **state G_GNUC_UNUSED)
{
    for (unsigned format = 1; format <= CLUSTER_FORMAT; format++) {
        g_autoptr(DbView) base = founded_view(format);
        g_autoptr(DbBatch) unknown = batch_with(base, UNKNOWN_KIND, 1);

        for (Writer writer = WRITER_ROLE; writer <= WRITER_SA; writer++) {
            assert_int_equal(db_batch_trespass(unknown, writer), UNKNOWN_KIND);
            FOR_EACH_KIND (info) {
                g_autoptr(DbBatch) batch = batch_with(base, info->kind, 1);
                bool is_allowed = writer == info->writer && format >= info->since_format;

                assert_int_equal(db_batch_trespass(batch, writer), is_allowed ? 0 : info->kind);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_holdover_undoes_nothing_that_an_operator_or_a_newer_build_committed),
        cmocka_unit_test(test_each_kind_is_merged_by_its_rule),
        cmocka_unit_test(test_the_largest_record_of_each_kind_is_logged_and_a_larger_one_is_an_error),
        cmocka_unit_test(test_the_history_has_room_for_any_record_of_the_policy_once_no_member_is_old),
        cmocka_unit_test(test_a_kind_has_one_writer_and_waits_for_its_format)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
