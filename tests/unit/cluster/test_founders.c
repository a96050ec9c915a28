/* Files never overrule a live fabric or a cluster. */
#include "quirks.h"

#define LIMITED_FILES "Default=0x7fff, ipoib : ALL=limited, SELF=full ;"
#define WIDE_FILES "Default=0x7fff, ipoib : ALL=full ; t0=0x10 : ALL=full ;"
#define HOLD "P_Keys are left as they were found"

static const char *const members[] = {"sm1", "sm2", "sm3"};

static uint16_t key_of(Sim *sim, const char *host, unsigned number)
{
    int index = sim_key_index(sim, story_host(sim, host), number);

    return index < 0 ? 0 : fab_port_view(sim_port(sim, host)).pkeys[index];
}

static void give_tenant(Sim *sim, const char *host)
{
    sim_change_tenant(sim, "sm1", 0, 1ULL << story_host(sim, host));
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_settle(sim);
}

/* h2 has a tenant's key, and h5 is a limited member of the default partition. No member's files say so. */
static Sim *begin_with_tenant(void **state, SimSetup setup)
{
    Sim *sim = story_begin(state, setup);
    SimPartition partition = sim_partition(sim, SIM_DEFAULT);

    partition.limited = 1ULL << story_host(sim, "h5");
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &partition);
    assert_int_equal(sim_await_tenants(sim), 0);
    give_tenant(sim, "h2");
    return sim;
}

static void assert_tenants_kept(Sim *sim)
{
    assert_null(sim_failure(sim));
    assert_int_equal(key_of(sim, "h2", 0), 0x8010);
    assert_int_equal(key_of(sim, "h5", SIM_DEFAULT), 0x7fff);
}

static void kill_all(Sim *sim)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(members); i++)
        sim_kill(sim, members[i]);
}

static void wipe_all(Sim *sim)
{
    kill_all(sim);
    for (unsigned i = 0; i < G_N_ELEMENTS(members); i++)
        disk_wipe(sim_disk(sim, members[i]));
}

static void reboot(Sim *sim, const char *host)
{
    sim_switch_off(sim, fab_port_node(sim_port(sim, host)));
    sim_run_ms(sim, 1000);
    sim_switch_on(sim, fab_port_node(sim_port(sim, host)));
    sim_run_ms(sim, 3000);
    assert_int_equal(fab_port_view(sim_port(sim, host)).state, FAB_ACTIVE);
}

static Sim *begin_with_hold(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){0});

    wipe_all(sim);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 5000);
    return sim;
}

static void assert_hold(Sim *sim, const char *asked)
{
    const Pb__Reply *reply = sim_command(sim, asked, "wait-up");

    assert_int_not_equal(reply->exit_status, 0);
    assert_says(reply->message, HOLD);
    assert_says(reply->message, "recover --trust-policy");
    assert_says(sim_command(sim, asked, "status")->json, "\"fabric_health\":\"critical\"");
}

static void trust_files(void **state, Sim *sim, const char *asked)
{
    sim_expect_first_policy(sim);
    assert_reply(sim, asked, "recover --trust-policy", 0);
    assert_int_equal(key_of(sim, "h2", 0), 0);
    assert_int_equal(key_of(sim, "h5", SIM_DEFAULT), 0xffff);
    sim_start_all(sim);
    story_end(state);
    assert_reply(sim, asked, "wait-up", 0);
}

static void test_a_new_cluster_lists_what_its_files_would_change_and_waits(void **state)
{
    Sim *sim = begin_with_hold(state);

    assert_hold(sim, "sm2");
    assert_tenants_kept(sim);
    assert_says(sim_command(sim, "sm2", "status")->json, "port 1: the policy would take away P_Key 0x8010");
    assert_says(sim_command(sim, "sm2", "status")->json, "port 1: the policy would add P_Key 0xffff");
    assert_true(story_can_reach(sim, "h2", "h5") && story_hosts_get_paths(sim, "h5", "h2"));
    reboot(sim, "h3");
    assert_int_equal(key_of(sim, "h3", SIM_DEFAULT), 0x7fff);
    trust_files(state, sim, "sm2");
    assert_int_equal(key_of(sim, "h3", SIM_DEFAULT), 0xffff);
}

static void test_the_hold_outlasts_a_failover_and_a_restart_and_its_end_does_too(void **state)
{
    Sim *sim = begin_with_hold(state);

    assert_reply(sim, "sm1", "failover --to=sm2", 0);
    assert_hold(sim, "sm3");
    kill_all(sim);
    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 10000);
    assert_hold(sim, "sm3");
    sim_start_all(sim);
    sim_run_ms(sim, 20000);
    assert_hold(sim, "sm1");
    assert_tenants_kept(sim);
    trust_files(state, sim, "sm1");
    sim_kill(sim, sim_master(sim));
    assert_reply(sim, "sm3", "wait-up", 0);
}

static void test_a_change_during_the_hold_says_that_the_fabric_lacks_it(void **state)
{
    Sim *sim = begin_with_hold(state);

    sim_change_tenant(sim, "sm1", 0, 1ULL << story_host(sim, "h2") | 1ULL << story_host(sim, "h3"));
    assert_int_equal(sim_await_tenants(sim), 4);
    assert_int_equal(key_of(sim, "h3", 0), 0);
    assert_reply(sim, "sm1", "recover --trust-policy", 0);
    assert_int_equal(key_of(sim, "h3", 0), 0x8010);
    assert_tenants_kept(sim);
    story_end(state);
}

static void test_a_new_cluster_with_the_same_files_needs_no_command(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t sets = sim_pkey_sets_sent(sim);

    wipe_all(sim);
    sim_start_all(sim);
    assert_reply(sim, "sm1", "wait-up", 0);
    assert_int_equal(sim_pkey_sets_sent(sim), sets);
    story_end(state);
}

static void test_a_port_that_answers_late_is_compared_then(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabNode *node = fab_port_node(sim_port(sim, "h2"));

    give_tenant(sim, "h2");
    wipe_all(sim);
    fab_node_mute(node, true);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 10000);
    fab_node_mute(node, false);
    sim_run_ms(sim, 25000);
    assert_int_equal(key_of(sim, "h2", 0), 0x8010);
    assert_hold(sim, "sm1");
    trust_files(state, sim, "sm1");
}

static void test_a_founder_gives_limited_keys_until_it_meets_a_majority(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 10000);
    assert_int_equal(key_of(sim, "h2", SIM_DEFAULT), 0x7fff);
    assert_int_not_equal(sim_command(sim, "sm3", "wait-up")->exit_status, 0);
    sim_start(sim, "sm2");
    assert_reply(sim, "sm3", "wait-up", 0);
    assert_int_equal(key_of(sim, "h2", SIM_DEFAULT), 0xffff);
    sim_start(sim, "sm1");
    story_end(state);
}

static void test_one_command_lets_a_lone_founder_apply_its_files(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){0});

    wipe_all(sim);
    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 10000);
    assert_hold(sim, "sm1");
    trust_files(state, sim, "sm1");
}

static void test_a_lone_founders_hold_becomes_the_clusters(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){0});

    wipe_all(sim);
    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 10000);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 30000);
    assert_hold(sim, "sm1");
    assert_tenants_kept(sim);
    trust_files(state, sim, "sm1");
}

static void test_a_wiped_member_changes_no_key_and_gives_way_to_one_with_the_log(void **state)
{
    for (int has_ethernet = 0; has_ethernet < 2; has_ethernet++) {
        Sim *sim = begin_with_tenant(state, (SimSetup){0});

        kill_all(sim);
        disk_wipe(sim_disk(sim, "sm1"));
        sim_set_files(sim, "sm1", has_ethernet ? WIDE_FILES : LIMITED_FILES);
        if (!has_ethernet)
            sim_isolate(sim, NULL);
        sim_start(sim, "sm1");
        sim_await_master(sim, "sm1", 10000);
        reboot(sim, "h3");
        assert_int_equal(key_of(sim, "h3", SIM_DEFAULT), 0x7fff);
        assert_int_equal(key_of(sim, "h3", 0), 0);
        assert_tenants_kept(sim);
        sim_start(sim, "sm3");
        sim_await_master(sim, "sm3", 15000);
        sim_run_ms(sim, 20000);
        assert_master(sim, "sm3");
        assert_tenants_kept(sim);
        sim_heal_ethernet(sim);
        sim_start_all(sim);
        story_end(state);
        assert_reply(sim, "sm1", "wait-up", 0);
    }
}

static void test_no_port_gets_a_key_from_a_secret_that_is_not_committed(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.has_auto_m_key = true});

    quirks_set(sim, "*", "firmware_us=5000");
    for (unsigned i = 0; i < G_N_ELEMENTS(members); i++)
        sim_set_files(sim, members[i], LIMITED_FILES);
    sim_start_all(sim);
    while (!sim_failure(sim) && !sim_count_logged(sim, "Entering MASTER"))
        sim_run_ms(sim, 1);
    sim_isolate(sim, NULL);
    sim_run_ms(sim, 10000);
    assert_int_equal(fab_port_view(sim_port(sim, "h2")).state, FAB_ACTIVE);
    assert_int_equal(fab_port_view(sim_port(sim, "h2")).mkey, 0);
    sim_heal_ethernet(sim);
    sim_run_ms(sim, 20000);
    assert_int_not_equal(fab_port_view(sim_port(sim, "h2")).mkey, 0);
    ((Story *)*state)->has_ended = !sim_failure(sim);
    assert_null(sim_failure(sim));
}

static void test_a_folder_from_before_the_first_tenant_does_not_open_a_live_fabric(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_run_ms(sim, 2000);
    sim_kill(sim, "sm3");
    disk_copy(sim_spare_disk(sim), sim_disk(sim, "sm3"));
    sim_start(sim, "sm3");
    sim_settle(sim);
    give_tenant(sim, "h2");
    kill_all(sim);
    disk_copy(sim_disk(sim, "sm3"), sim_spare_disk(sim));
    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 10000);
    assert_int_equal(sim_count_logged(sim, "it has never isolated"), 1);
    assert_int_equal(key_of(sim, "h2", 0), 0x8010);
    assert_hold(sim, "sm3");
    sim_start_all(sim);
    story_end(state);
    assert_reply(sim, "sm1", "wait-up", 0);
}

static void end_with_right_key(void **state, Sim *sim)
{
    assert_master(sim, "sm2");
    assert_tenants_kept(sim);
    sim_kill(sim, "sm1");
    sim_set_wrong_key(sim, "sm1", false);
    sim_start(sim, "sm1");
    story_end(state);
}

static void test_a_host_with_a_wrong_key_does_not_take_the_fabric(void **state)
{
    for (int way = 0; way < 4; way++) {
        bool is_wiped = way & 1, hides_sm_key = way & 2;
        Sim *sim =
            begin_with_tenant(state, (SimSetup){.has_auto_m_key = hides_sm_key, .has_auto_sm_key = hides_sm_key});

        sim_kill(sim, "sm1");
        sim_await_master(sim, "sm2", 3000);
        if (is_wiped)
            disk_wipe(sim_disk(sim, "sm1"));
        uint64_t sets = sim_sets_sent(sim, "sm1");

        sim_set_wrong_key(sim, "sm1", true);
        sim_start(sim, "sm1");
        sim_run_ms(sim, 40000);
        assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
        end_with_right_key(state, sim);
    }
}

static void test_a_host_with_a_wrong_key_that_came_first_hands_over(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){0});

    kill_all(sim);
    sim_set_wrong_key(sim, "sm1", true);
    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 10000);
    sim_start_all(sim);
    sim_await_master(sim, "sm2", 20000);
    sim_run_ms(sim, 30000);
    end_with_right_key(state, sim);
}

static void test_founders_stop_until_all_have_the_same_backup(void **state)
{
    for (int has_other = 0; has_other < 2; has_other++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        if (has_other)
            sim_take_backup(sim, "sm1", "sm1");
        give_tenant(sim, "h2");
        sim_take_backup(sim, "sm1", "sm2");
        sim_share_backup(sim, "sm2", "sm3");
        wipe_all(sim);
        sim_start_all(sim);
        sim_run_ms(sim, 15000);
        assert_int_equal(sim_epoch(sim, "sm2"), 0);
        assert_int_equal(key_of(sim, "h2", 0), 0x8010);
        assert_says(sim_command(sim, "sm2", "status")->json,
                    has_other ? "sm1 has another backup" : "sm1 has no backup");
        assert_int_not_equal(sim_command(sim, "sm2", "wait-up")->exit_status, 0);
        sim_kill(sim, "sm1");
        sim_share_backup(sim, "sm2", "sm1");
        sim_start(sim, "sm1");
        story_end(state);
        assert_reply(sim, "sm1", "wait-up", 0);
    }
}

static void test_a_backup_is_not_dropped_for_a_cluster_that_exists(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_take_backup(sim, "sm1", "sm3");
    sim_kill(sim, "sm3");
    disk_wipe(sim_disk(sim, "sm3"));
    sim_start(sim, "sm3");
    sim_run_ms(sim, 10000);
    assert_master(sim, "sm1");
    assert_says(sim_command(sim, "sm1", "status")->json, "its backup would be ignored");
    assert_null(sim_failure(sim));
    ((Story *)*state)->has_ended = true;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_new_cluster_lists_what_its_files_would_change_and_waits),
        STORY(test_the_hold_outlasts_a_failover_and_a_restart_and_its_end_does_too),
        STORY(test_a_change_during_the_hold_says_that_the_fabric_lacks_it),
        STORY(test_a_new_cluster_with_the_same_files_needs_no_command),
        STORY(test_a_port_that_answers_late_is_compared_then),
        STORY(test_a_founder_gives_limited_keys_until_it_meets_a_majority),
        STORY(test_one_command_lets_a_lone_founder_apply_its_files),
        STORY(test_a_lone_founders_hold_becomes_the_clusters),
        STORY(test_a_wiped_member_changes_no_key_and_gives_way_to_one_with_the_log),
        STORY(test_no_port_gets_a_key_from_a_secret_that_is_not_committed),
        STORY(test_a_folder_from_before_the_first_tenant_does_not_open_a_live_fabric),
        STORY(test_a_host_with_a_wrong_key_does_not_take_the_fabric),
        STORY(test_a_host_with_a_wrong_key_that_came_first_hands_over),
        STORY(test_founders_stop_until_all_have_the_same_backup),
        STORY(test_a_backup_is_not_dropped_for_a_cluster_that_exists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
