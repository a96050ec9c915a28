#include "rig.h"

#include "db/imports.h"

static unsigned import(Rig *rig, const GuidLids *lines, unsigned count, GArray *conflicts)
{
    g_autoptr(GArray) lids = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(GuidLids)), lines, count);
    g_autoptr(DbBatch) batch = db_batch_new(rig->view);
    unsigned taken = db_import_lids(batch, lids, conflicts);

    db_view_unref(rig->view);
    rig->view = db_view_ref(batch->view);
    return taken;
}

static void test_clashing_and_invalid_lines_are_left_out_and_returned(void **state)
{
    static const GuidLids lines[] = {{1, 4, 7}, {2, 6, 6},           {1, 9, 9}, {3, 9, 10},
                                     {4, 0, 0}, {5, 0xc000, 0xc000}, {6, 8, 8}, {6, 8, 8}};
    Rig *rig = *state;
    g_autoptr(GArray) conflicts = g_array_new(FALSE, FALSE, sizeof(GuidLids));

    assert_int_equal(import(rig, lines, G_N_ELEMENTS(lines), conflicts), 2);
    assert_int_equal(conflicts->len, 5);
    g_autoptr(GArray) exported = db_export_lids(rig->view);

    assert_int_equal(exported->len, 2);
    assert_int_equal(g_array_index(exported, GuidLids, 0).last, 7);
    assert_int_equal(g_array_index(exported, GuidLids, 1).guid, 6);
}

static void test_an_imported_lid_serves_a_new_port_and_never_displaces_a_live_one(void **state)
{
    Rig *rig = *state;

    fab_unlink(rig_port(rig, "h1"));
    rig_set_policy(rig, "Default=0x7fff: ALL;");
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
    rig_forget_all(rig);
    assert_true(fab_relink(rig_port(rig, "h1")));

    uint16_t second = fab_port_view(rig_port(rig, "h2")).lid, third = fab_port_view(rig_port(rig, "h3")).lid;
    const GuidLids stale[] = {{rig_guid(rig, "h1"), 500, 500}, {rig_guid(rig, "h2"), third, third}};

    assert_int_equal(import(rig, stale, G_N_ELEMENTS(stale), NULL), 2);
    rig_set_policy(rig, "Default=0x7fff: ALL;");
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
    assert_int_equal(fab_port_view(rig_port(rig, "h1")).lid, 500);
    assert_int_equal(fab_port_view(rig_port(rig, "h2")).lid, second);
    assert_int_equal(fab_port_view(rig_port(rig, "h3")).lid, third);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_clashing_and_invalid_lines_are_left_out_and_returned),
        RIG_TEST(test_an_imported_lid_serves_a_new_port_and_never_displaces_a_live_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
