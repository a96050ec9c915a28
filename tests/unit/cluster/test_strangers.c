/* The cluster on a guarded fabric, and beside managers that may not have it. */
#include "quirks.h"

#include "cluster/state.h"
#include "cluster/stranger.h"
#include "ha/state.h"

static Sim *begin_with_tenant(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_change_tenant(sim, "sm1", 0, 0x6);
    assert_int_equal(sim_await_tenants(sim), 0);
    return sim;
}

static void test_a_better_manager_gets_no_handover_under_any_master_while_the_policy_isolates(void **state)
{
    Sim *sim = begin_with_tenant(state);
    FabForeignSm *foreign = fab_foreign_sm_start(sim_port(sim, "h6"), 15, WELL_KNOWN_KEY);

    sim_run_ms(sim, 70000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_STANDBY);
    assert_says(sim_command(sim, "sm2", "status")->json, "h6\\\" port 1: runs a subnet manager that is not allowed");
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 5000);
    sim_run_ms(sim, 70000);
    assert_master(sim, "sm2");
    assert_int_equal(sim_count_logged(sim, "handing over"), 0);
    fab_foreign_sm_stop(foreign);
    sim_start(sim, "sm1");
    story_end(state);
}

static void test_a_manager_that_made_itself_master_while_all_were_down_is_overruled(void **state)
{
    Sim *sim = begin_with_tenant(state);

    for (unsigned member = 0; member < 3; member++)
        sim_kill(sim, sim_name(sim, member));
    FabForeignSm *foreign = fab_foreign_sm_start(sim_port(sim, "h6"), 15, WELL_KNOWN_KEY);

    sim_run_ms(sim, 2000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 10000);
    sim_run_ms(sim, 30000);
    assert_master(sim, "sm1");
    assert_int_equal(sim_count_logged(sim, "has made itself master"), 1);
    fab_foreign_sm_stop(foreign);
    story_end(state);
}

static void test_a_worse_master_that_never_hands_over_is_waited_for_only_briefly(void **state)
{
    Sim *sim = begin_with_tenant(state);

    for (unsigned member = 0; member < 3; member++)
        sim_kill(sim, sim_name(sim, member));
    FabForeignSm *foreign = fab_foreign_sm_start(sim_port(sim, "h6"), 1, WELL_KNOWN_KEY);

    sim_run_ms(sim, 100); /* It looks for better ones only every 10 s. */
    sim_start_all(sim);
    assert_in_range(sim_await_master(sim, "sm1", 9000), 3000, 9000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
    fab_foreign_sm_stop(foreign);
    story_end(state);
}

static void test_members_hear_each_other_over_the_fabric_whatever_m_key_they_know(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm1", "policy_set m_key 0x77", 0);
    assert_reply(sim, "sm1", "policy_set m_key_protection_level 2", 0);
    sim_run_ms(sim, 1000);
    sim_isolate(sim, NULL);
    /* As in a change of key, a port has another than the one that the master sends. */
    fab_port_set_mkey(sim_port(sim, "sm2"), 0x88, 2, 0);
    sim_run_ms(sim, 1000);
    Peer *heard = &process_find(sim, "sm1")->member->role->peers[1];

    heard->port_guid = 0; /* Each answer over the fabric names it. */
    sim_run_ms(sim, 30000);
    assert_int_equal(heard->port_guid, fab_port_view(sim_port(sim, "sm2")).guid);
    assert_master(sim, "sm1");
    assert_int_equal(sim_count_logged(sim, "taking the role without a quorum"), 0);
    assert_int_equal(sim_set_sm_info(sim, "sm3", SM_INFO_HANDOVER, SM_MASTER, WELL_KNOWN_KEY), -1);
    fab_port_set_mkey(sim_port(sim, "sm2"), 0x77, 2, 0);
    sim_heal_ethernet(sim);
    story_end(state);
}

static void test_derived_keys_outlast_each_master_and_the_loss_of_ethernet(void **state)
{
    Sim *sim = begin_with_tenant(state);

    assert_reply(sim, "sm2", "policy_set m_key auto", 0);
    assert_reply(sim, "sm2", "policy_set sm_key auto", 0);
    sim_settle(sim);
    uint64_t key = fab_port_view(sim_port(sim, "h6")).mkey;

    assert_int_not_equal(key, 0);
    sim_kill(sim, "sm1");
    assert_in_range(sim_await_master(sim, "sm2", 5000), 0, 500);
    sim_isolate(sim, NULL);
    sim_run_ms(sim, 70000);
    assert_master(sim, "sm2");
    sim_heal_ethernet(sim);
    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 60000);
    assert_int_equal(fab_port_view(sim_port(sim, "h6")).mkey, key);
    assert_int_equal(fab_counters(sim_fabric(sim)).mkey_violations, 0);
    story_end(state);
}

static void guard_ports(Sim *sim)
{
    assert_reply(sim, "sm1", "policy_set m_key auto", 0);
    assert_reply(sim, "sm1", "policy_set sm_key auto", 0);
    sim_settle(sim);
}

static void kill_all(Sim *sim)
{
    for (unsigned member = 0; member < 3; member++)
        sim_kill(sim, sim_name(sim, member));
}

static void end_with_all_back(void **state, Sim *sim)
{
    assert_null(sim_failure(sim));
    assert_master(sim, "sm3");
    sim_start_all(sim);
    story_end(state);
}

static void test_a_forged_note_takes_nothing_from_a_survivor_with_no_quorum(void **state)
{
    Sim *sim = begin_with_tenant(state);

    sim_run_ms(sim, 1000);
    sim_kill(sim, "sm2");
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm3", 10000);
    stranger_start(sim, &(Stranger){.priority = 15, .forges_note = true});
    sim_run_ms(sim, 30000);
    end_with_all_back(state, sim);
}

static void test_a_member_that_starts_alone_on_guarded_ports_overrules_a_stranger(void **state)
{
    for (int forges_note = 0; forges_note < 2; forges_note++) {
        Sim *sim = begin_with_tenant(state);

        guard_ports(sim);
        kill_all(sim);
        stranger_start(sim, &(Stranger){.priority = 15, .forges_note = forges_note});
        sim_run_ms(sim, 1000);
        assert_int_equal(stranger_state(sim), FAB_SM_MASTER);
        sim_start(sim, "sm3");
        sim_await_master(sim, "sm3", 15000);
        sim_run_ms(sim, 30000);
        end_with_all_back(state, sim);
    }
}

static void test_the_cluster_undoes_what_a_stranger_wrote_while_it_was_down(void **state)
{
    Sim *sim = begin_with_tenant(state);

    kill_all(sim);
    stranger_start(sim, &(Stranger){.priority = 15});
    sim_run_ms(sim, 1000);
    assert_false(sim_holds_tenant(sim, 1, 0));
    assert_int_equal(fab_port_view(sim_host(sim, 1)).sm_lid, fab_port_view(stranger_port(sim)).lid);
    sim_start_all(sim);
    story_end(state);
}

static void test_a_standby_whose_port_has_just_got_its_m_key_shows_no_sm_key(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.has_auto_m_key = true, .has_auto_sm_key = true});

    sim_change_tenant(sim, "sm1", 0, 0x6);
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_run_ms(sim, 5);
    stranger_start(sim, &(Stranger){.priority = 3});
    story_end(state);
}

static void test_hosts_that_a_stranger_took_just_before_they_got_m_keys_are_told(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.has_auto_m_key = true});

    stranger_start(sim, &(Stranger){.priority = 15, .has_other_sm_key = true});
    sim_run_ms(sim, 20);
    assert_int_equal(fab_host_view(fab_port_host(sim_host(sim, 1))).sa_lid, fab_port_view(stranger_port(sim)).lid);
    sim_change_tenant(sim, "sm1", 0, 0x6);
    assert_int_equal(sim_await_tenants(sim), 0);
    story_end(state);
}

static void test_the_sa_shows_no_m_key_that_a_port_keeps_after_the_last_tenant(void **state)
{
    Sim *sim = begin_with_tenant(state);
    FabPort *slow = sim_port(sim, "h3");

    guard_ports(sim);
    fab_node_mute(fab_port_node(slow), true);
    sim_change_tenant(sim, "sm1", 0, 0);
    sim_run_ms(sim, 100);
    assert_int_not_equal(fab_port_view(slow).mkey, 0);
    stranger_ask_sa_for_keys(sim);
    fab_node_mute(fab_port_node(slow), false);
    story_end(state);
}

static void test_a_handover_is_not_acknowledged_with_an_sm_key_that_came_after_it(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.members = 1, .has_auto_m_key = true, .has_auto_sm_key = true});

    stranger_start(sim, &(Stranger){.priority = 3});
    sim_run_ms(sim, 7000); /* It next looks for a better manager in 3 s. */
    sim_start(sim, "sm1");
    sim_run_ms(sim, 100);
    sim_change_tenant(sim, "sm1", 0, 0x6);
    sim_await_tenants(sim);
    sim_run_ms(sim, 10000);
    assert_int_equal(sim_count_logged(sim, "handover received"), 1);
    story_end(state);
}

static void test_a_lone_member_that_believed_a_forged_note_takes_the_fabric_back_with_its_quorum(void **state)
{
    Sim *sim = begin_with_tenant(state);

    kill_all(sim);
    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 10000);
    stranger_start(sim, &(Stranger){.priority = 15, .forges_note = true});
    sim_run_ms(sim, 5000);
    assert_int_equal(stranger_state(sim), FAB_SM_MASTER); /* It doubts its policy, and no port has an M_Key. */
    sim_start_all(sim);
    story_end(state);
}

static void test_a_policy_that_isolates_during_the_first_sweep_bars_the_stranger_at_its_end(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    quirks_set(sim, "*", "slow_attribute=25 slow_us=150000");
    sim_start_all(sim);
    while (!sim_failure(sim) && !sim_count_logged(sim, "Entering MASTER"))
        sim_run_ms(sim, 1);
    stranger_start(sim, &(Stranger){.priority = 15});
    sim_run_ms(sim, 10);
    sim_change_tenant(sim, "sm1", 0, 0x6);
    sim_run_ms(sim, 15000);
    assert_int_equal(sim_count_logged(sim, "handing over"), 0);
    story_end(state);
}

#define SM_KEY 0x5ec2e7

/* From before the ports have their M_Keys until after each member has polled its own. */
static void assert_start_hides_sm_key(void **state, Sim *sim)
{
    for (unsigned member = 0; member < 3; member++)
        fab_port_set_mkey(sim_port(sim, sim_name(sim, member)), 0, 0, 0);
    sim_start_all(sim);
    for (unsigned ask = 0; ask < 1500; ask++)
        assert_int_equal(sim_sm_key_shown(sim, sim_name(sim, ask % 3), ask % 2 ? 0x78 : 0), 0);
    sim_settle(sim);
    for (unsigned member = 0; member < 3; member++) {
        const char *name = sim_name(sim, member);

        assert_int_equal(sim_sm_key_shown(sim, name, fab_port_view(sim_port(sim, name)).mkey), SM_KEY);
    }
    story_end(state);
}

static void test_no_member_shows_the_sm_key_while_its_port_awaits_a_fixed_m_key(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.flags = "-k " G_STRINGIFY(SM_KEY)});

    assert_reply(sim, "sm1", "policy_set m_key 0x77 m_key_protection_level 1", 0);
    sim_settle(sim);
    kill_all(sim);
    assert_start_hides_sm_key(state, sim);
}

static void test_no_member_shows_the_sm_key_while_its_port_awaits_a_derived_m_key(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.has_auto_m_key = true, .flags = "-k " G_STRINGIFY(SM_KEY)});

    assert_int_equal(sim_sm_key_shown(sim, "sm2", 0), SM_KEY); /* With no tenant, no port is to have a key. */
    sim_change_tenant(sim, "sm1", 0, 0x6);
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_settle(sim);
    kill_all(sim);
    assert_start_hides_sm_key(state, sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_better_manager_gets_no_handover_under_any_master_while_the_policy_isolates),
        STORY(test_a_manager_that_made_itself_master_while_all_were_down_is_overruled),
        STORY(test_a_worse_master_that_never_hands_over_is_waited_for_only_briefly),
        STORY(test_members_hear_each_other_over_the_fabric_whatever_m_key_they_know),
        STORY(test_derived_keys_outlast_each_master_and_the_loss_of_ethernet),
        STORY(test_a_forged_note_takes_nothing_from_a_survivor_with_no_quorum),
        STORY(test_a_member_that_starts_alone_on_guarded_ports_overrules_a_stranger),
        STORY(test_the_cluster_undoes_what_a_stranger_wrote_while_it_was_down),
        STORY(test_a_standby_whose_port_has_just_got_its_m_key_shows_no_sm_key),
        STORY(test_hosts_that_a_stranger_took_just_before_they_got_m_keys_are_told),
        STORY(test_the_sa_shows_no_m_key_that_a_port_keeps_after_the_last_tenant),
        STORY(test_a_handover_is_not_acknowledged_with_an_sm_key_that_came_after_it),
        STORY(test_a_lone_member_that_believed_a_forged_note_takes_the_fabric_back_with_its_quorum),
        STORY(test_a_policy_that_isolates_during_the_first_sweep_bars_the_stranger_at_its_end),
        STORY(test_no_member_shows_the_sm_key_while_its_port_awaits_a_fixed_m_key),
        STORY(test_no_member_shows_the_sm_key_while_its_port_awaits_a_derived_m_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
