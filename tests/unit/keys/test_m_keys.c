#include "rig.h"

#include "db/imports.h"

#define DEFAULT "Default=0x7fff: ALL=full;"

enum { OLD_KEY = 0x5ec4e7a1, NEW_KEY = 0x5ec4e7b2, THIRD_KEY = 0x5ec4e7c3, END_PORTS = 14 };

static void set_key(Rig *rig, uint64_t key, unsigned level)
{
    rig->options.m_key = key;
    rig->options.m_key_protection_level = level;
    rig_set_policy(rig, DEFAULT);
}

static void bring_up(Rig *rig, uint64_t key, unsigned level)
{
    set_key(rig, key, level);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
}

static unsigned count_holders(const Rig *rig, uint64_t key)
{
    unsigned count = 0;

    for (unsigned i = 0; i < fab_node_count(rig->fab); i++)
        count += fab_port_view(rig_port(rig, fab_node_name(fab_node_at(rig->fab, i)))).mkey == key;
    return count;
}

static void assert_all_hold(const Rig *rig, uint64_t key)
{
    assert_int_equal(count_holders(rig, key), fab_node_count(rig->fab));
    assert_int_equal(rig->report->end_ports, fab_node_count(rig->fab));
    assert_int_equal(rig->report->faults->len, 0);
    assert_int_equal(rig->report->own_m_key, key);
    assert_int_equal(rig->report->own_other_m_key, 0);
    assert_null(strstr(rig->log->str, "5ec4e7"));
}

static void test_keys_are_set_changed_and_removed_without_a_wrong_try(void **state)
{
    Rig *rig = *state;

    rig_use_shape(rig, "ft2 12"); /* More ports than are changed at once. */
    bring_up(rig, OLD_KEY, 2);
    assert_all_hold(rig, OLD_KEY);
    set_key(rig, NEW_KEY, 1);
    rig_await_policy(rig);
    assert_all_hold(rig, NEW_KEY);
    set_key(rig, 0, 0);
    rig_await_policy(rig);
    assert_all_hold(rig, 0);
    assert_int_equal(fab_counters(rig->fab).mkey_violations, 0);
}

static void test_a_successor_reaches_every_port_wherever_a_change_was_cut_off(void **state)
{
    for (unsigned run = 0; run < 3 * END_PORTS; run++) {
        assert_int_equal(rig_teardown(state), 0);
        rig_setup(state);
        Rig *rig = *state;
        unsigned level = run % 3, sets = run / 3 + 1;
        uint64_t last_key = sets % 2 ? NEW_KEY : THIRD_KEY;

        bring_up(rig, OLD_KEY, level);
        uint64_t tables = fab_tables_digest(rig->fab);

        set_key(rig, NEW_KEY, level);
        rig_run_sets(rig, sets);
        assert_in_range(count_holders(rig, NEW_KEY), sets, END_PORTS);
        rig_start(rig, "sm2", sets % 3 ? SM_CARRY_ON : SM_ADOPT);
        set_key(rig, last_key, level);
        rig_await_policy(rig);
        assert_all_hold(rig, last_key);
        assert_int_equal(fab_tables_digest(rig->fab), tables);
    }
}

static void test_a_standby_knows_both_keys_that_its_port_may_have(void **state)
{
    Rig *rig = *state;

    bring_up(rig, OLD_KEY, 2);
    set_key(rig, NEW_KEY, 2);
    rig_run_sets(rig, 1);
    rig_start(rig, "sm2", SM_FOLLOW);
    rig_run_ms(rig, 1);
    assert_int_equal(rig->report->own_m_key, OLD_KEY);
    assert_int_equal(rig->report->own_other_m_key, NEW_KEY);
}

static void test_a_host_that_was_away_during_a_change_is_reached(void **state)
{
    Rig *rig = *state;

    bring_up(rig, OLD_KEY, 2);
    fab_unlink(rig_port(rig, "h3"));
    set_key(rig, NEW_KEY, 2);
    rig_await_policy(rig);
    rig_start(rig, "sm2", SM_CARRY_ON);
    rig_await_policy(rig);
    assert_true(fab_relink(rig_port(rig, "h3")));
    rig_run_ms(rig, 15000);
    assert_all_hold(rig, NEW_KEY);
}

static void test_imported_keys_open_a_protected_fabric(void **state)
{
    Rig *rig = *state;

    bring_up(rig, OLD_KEY, 2);
    g_autoptr(GArray) exported = db_export_m_keys(rig->view);

    assert_int_equal(exported->len, END_PORTS);
    rig_forget_all(rig);
    g_autoptr(DbBatch) batch = db_batch_new(rig->view);

    assert_int_equal(db_import_m_keys(batch, exported), END_PORTS);
    db_view_unref(rig->view);
    rig->view = db_view_ref(batch->view);
    bring_up(rig, NEW_KEY, 2);
    assert_all_hold(rig, NEW_KEY);
    assert_int_equal(fab_counters(rig->fab).mkey_violations, 0);
}

static void test_a_port_with_an_unknown_key_is_listed_and_adopted_when_its_lease_ends(void **state)
{
    enum { LEASE_S = 60 };

    for (uint8_t level = 1; level <= 2; level++) {
        assert_int_equal(rig_teardown(state), 0);
        rig_setup(state);
        Rig *rig = *state;

        fab_port_set_mkey(rig_port(rig, "h3"), THIRD_KEY, level, LEASE_S);
        bring_up(rig, NEW_KEY, 2);
        rig_run_ms(rig, LEASE_S * 1000 / 2);
        assert_true(rig_has_fault(rig, level == 1 ? "h3" : "leaf1", "M_Key that is not known"));
        assert_int_equal(count_holders(rig, NEW_KEY), END_PORTS - 1);
        rig_run_ms(rig, LEASE_S * 1000);
        assert_all_hold(rig, NEW_KEY);
        assert_int_equal(fab_port_view(rig_port(rig, "h3")).state, FAB_ACTIVE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_keys_are_set_changed_and_removed_without_a_wrong_try),
        RIG_TEST(test_a_successor_reaches_every_port_wherever_a_change_was_cut_off),
        RIG_TEST(test_a_standby_knows_both_keys_that_its_port_may_have),
        RIG_TEST(test_a_host_that_was_away_during_a_change_is_reached),
        RIG_TEST(test_imported_keys_open_a_protected_fabric),
        RIG_TEST(test_a_port_with_an_unknown_key_is_listed_and_adopted_when_its_lease_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
