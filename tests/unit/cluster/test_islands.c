/* The fabric splits, or has other managers on it. */
#include "story.h"

#include "fabric/foreign.h"

/* Cuts the leaf of `host` off from the rest, or joins it again. */
static void set_leaf_apart(Sim *sim, const char *host, bool is_apart)
{
    FabNode *leaf = fab_port_node(fab_port_peer(sim_port(sim, host)));
    unsigned ports = fab_node_port_count(leaf);

    for (unsigned number = ports / 2 + 1; number <= ports; number++)
        (is_apart ? story_pull : story_replug)(sim, fab_port(leaf, number));
}

static void test_with_ethernet_the_larger_side_of_a_split_gets_the_master(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    set_leaf_apart(sim, "sm1", true);
    sim_run_ms(sim, 9000);
    assert_master(sim, "sm1");
    sim_await_master(sim, "sm2", 20000);
    sim_run_ms(sim, 60000);
    assert_master(sim, "sm2");
    assert_true(story_hosts_get_paths(sim, "h2", "h6"));
    set_leaf_apart(sim, "sm1", false);
    sim_await_master(sim, "sm1", 20000);
    story_end(state);
}

static void test_a_better_member_on_the_smaller_side_or_another_fabric_leaves_the_role_alone(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 100);
    set_leaf_apart(sim, "sm1", true);
    sim_start(sim, "sm1");
    sim_run_ms(sim, 60000);
    assert_int_equal(sim_epoch(sim, "sm3"), 2);
    assert_says(sim_command(sim, "sm3", "status")->json, "cabled to another");
    set_leaf_apart(sim, "sm1", false);
    story_end(state);
}

static void test_without_ethernet_each_side_is_managed_and_they_settle_on_one_master(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    story_pull(sim, sim_port(sim, "h1"));
    story_pull(sim, sim_port(sim, "h5"));
    sim_start_all(sim);
    sim_settle(sim);
    sim_isolate(sim, "sm1");
    set_leaf_apart(sim, "sm1", true);
    story_replug(sim, sim_port(sim, "h1"));
    story_replug(sim, sim_port(sim, "h5"));
    sim_run_ms(sim, 8000);
    assert_true(story_hosts_get_paths(sim, "h1", "sm1") && story_hosts_get_paths(sim, "h5", "h2"));
    set_leaf_apart(sim, "sm1", false);
    sim_await_master(sim, NULL, 3000);
    sim_run_ms(sim, 3000);
    assert_true(story_hosts_get_paths(sim, "h1", "h5") && story_can_reach(sim, "h5", "h1"));
    sim_heal_ethernet(sim);
    story_end(state); /* The checks would see the newcomers' LIDs clash. */
}

static void test_two_configured_fabrics_are_cabled_together_and_only_clashing_lids_change(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    set_leaf_apart(sim, "h2", true);
    sim_start_all(sim);
    sim_settle(sim);

    uint16_t taken = fab_port_view(sim_port(sim, "h5")).lid;

    fab_port_set_lid(sim_port(sim, "h2"), taken, 0);
    fab_port_set_lid(sim_port(sim, "h3"), 300, 0);
    set_leaf_apart(sim, "h2", false);
    sim_settle(sim);
    assert_int_equal(fab_port_view(sim_port(sim, "h5")).lid, taken);
    assert_int_equal(fab_port_view(sim_port(sim, "h3")).lid, 300);
    story_end(state);
}

static FabForeignSm *start_foreign(Sim *sim, uint8_t priority, uint64_t key)
{
    FabForeignSm *foreign = fab_foreign_sm_start(sim_port(sim, "h6"), priority, key);

    sim_note(sim, "a foreign manager starts with priority %u", priority);
    assert_non_null(foreign);
    return foreign;
}

static void test_a_better_foreign_manager_gets_the_role_and_is_replaced_when_it_dies(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabForeignSm *foreign = start_foreign(sim, 15, 1);

    sim_run_ms(sim, 15000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
    assert_string_equal(sim_sm_state(sim, "sm1"), "STANDBY");
    assert_reply(sim, "sm2", "status", 2);
    fab_foreign_sm_stop(foreign);
    sim_await_master(sim, "sm1", 4 * 10000 + 1000);
    story_end(state);
}

static void test_a_worse_foreign_master_hands_over(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    FabForeignSm *foreign = start_foreign(sim, 3, 1);

    sim_run_ms(sim, 2000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 15000);
    sim_run_ms(sim, 100000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_STANDBY);
    assert_master(sim, "sm1");
    story_end(state);
}

static void test_two_masters_that_meet_settle_on_the_better_and_every_port_registers_again(void **state)
{
    for (uint8_t priority = 13; priority <= 15; priority += 2) {
        Sim *sim = story_begin(state, (SimSetup){0});

        set_leaf_apart(sim, "h6", true);
        sim_kill(sim, "sm3"); /* It is on that leaf. */

        FabForeignSm *foreign = start_foreign(sim, priority, 1);

        sim_run_ms(sim, 5000);
        assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);

        uint64_t reregisters = fab_host_view(fab_port_host(sim_port(sim, "h1"))).reregisters;

        set_leaf_apart(sim, "h6", false);
        sim_run_ms(sim, 30000);
        assert_int_equal(fab_foreign_sm_state(foreign), priority > 14 ? FAB_SM_MASTER : FAB_SM_STANDBY);
        assert_string_equal(sim_sm_state(sim, "sm1"), priority > 14 ? "STANDBY" : "MASTER");
        fab_foreign_sm_stop(foreign);
        sim_await_master(sim, "sm1", 45000);
        assert_true(fab_host_view(fab_port_host(sim_port(sim, "h1"))).reregisters > reregisters);
        story_end(state);
    }
}

static void test_a_foreign_manager_with_another_key_is_reported_once_and_not_obeyed(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    start_foreign(sim, 15, 99);
    sim_run_ms(sim, 60000);
    assert_master(sim, "sm1");
    assert_int_equal(sim_count_logged(sim, "another SM_Key"), 1);
    assert_says(sim_command(sim, "sm2", "status")->json, "another SM_Key");
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_with_ethernet_the_larger_side_of_a_split_gets_the_master),
        STORY(test_a_better_member_on_the_smaller_side_or_another_fabric_leaves_the_role_alone),
        STORY(test_without_ethernet_each_side_is_managed_and_they_settle_on_one_master),
        STORY(test_two_configured_fabrics_are_cabled_together_and_only_clashing_lids_change),
        STORY(test_a_better_foreign_manager_gets_the_role_and_is_replaced_when_it_dies),
        STORY(test_a_worse_foreign_master_hands_over),
        STORY(test_two_masters_that_meet_settle_on_the_better_and_every_port_registers_again),
        STORY(test_a_foreign_manager_with_another_key_is_reported_once_and_not_obeyed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
