/* Members are added and removed while the cluster runs. */
#include "story.h"

#include "cluster/chaos.h"

enum { RANDOM_RUNS = 40 };

static void add(Sim *sim, const char *asked, const char *name)
{
    assert_int_equal(sim_add_member(sim, asked, name), 0);
    sim_start_newcomer(sim, name);
    sim_settle(sim);
}

static void drop(Sim *sim, const char *asked, const char *name)
{
    g_autofree char *begin = g_strdup_printf("member_remove %s", name);
    g_autofree char *await = g_strdup_printf("member_removed %s", name);

    assert_reply(sim, asked, begin, 0);
    assert_reply(sim, asked, await, 0);
    sim_settle(sim);
}

static void assert_quorum(Sim *sim, const char *asked, const char *sentence)
{
    assert_says(sim_command(sim, asked, "member_list")->message, sentence);
    assert_reply(sim, asked, "status", 0);
}

static void test_one_member_grows_to_five_and_back_with_no_handover(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 5, .founders = 1, .snapshot_entries = 16});
    uint64_t epoch = sim_epoch(sim, "sm1"), other_sets = sim_sets_sent(sim, NULL) - sim_pkey_sets_sent(sim);
    const char *const names[] = {"sm5", "sm3", "sm2", "sm4"};

    for (unsigned i = 0; i < G_N_ELEMENTS(names); i++)
        add(sim, i ? names[i - 1] : "sm1", names[i]);
    assert_quorum(sim, "sm4", "5 of 5 answer, and a quorum is 3");
    for (unsigned i = 0; i < G_N_ELEMENTS(names); i++) {
        drop(sim, "sm1", names[i]);
        assert_false(sim_is_running(sim, names[i]));
    }
    assert_quorum(sim, "sm1", "1 of 1 answer, and a quorum is 1");
    assert_int_equal(sim_epoch(sim, "sm1"), epoch);
    assert_int_equal(sim_sets_sent(sim, NULL) - sim_pkey_sets_sent(sim), other_sets);
    sim_kill(sim, "sm1");
    sim_start(sim, "sm1");
    sim_change_tenant(sim, "sm1", 0, 3);
    sim_settle(sim);
    story_end(state);
}

static void test_a_master_that_is_removed_hands_over_first(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm1", "member_remove sm1", 1);
    drop(sim, "sm3", "sm1");
    assert_master(sim, "sm2");
    assert_int_equal(sim_count_logged(sim, "without a quorum"), 0);
    drop(sim, "sm3", "sm2");
    assert_master(sim, "sm3");
    assert_quorum(sim, "sm3", "1 of 1 answer");
    story_end(state);
}

static void test_newcomers_take_over_from_all_the_founders(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 6, .founders = 3});
    unsigned host = story_host(sim, "h6");

    sim_join(sim, host, 0);
    for (unsigned i = 0; i < 3; i++) {
        add(sim, sim_name(sim, i), sim_name(sim, i + 3));
        drop(sim, sim_name(sim, i + 3), sim_name(sim, i));
    }
    for (unsigned i = 3; i < 6; i++)
        sim_power_off(sim, sim_name(sim, i));
    for (unsigned i = 3; i < 6; i++) /* Their options name members that are gone, and not each other. */
        sim_start(sim, sim_name(sim, i));
    sim_settle(sim);
    assert_quorum(sim, "sm6", "3 of 3 answer");
    assert_true(sim_is_acknowledged(sim, host, 0));
    story_end(state);
}

static void test_a_removal_that_would_end_the_quorum_is_refused(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    sim_settle(sim);
    assert_says(sim_command(sim, "sm1", "member_remove sm2")->message, "there would be no quorum");
    drop(sim, "sm2", "sm3");
    assert_quorum(sim, "sm1", "2 of 2 answer");
    story_end(state);
}

static void test_a_member_that_was_removed_while_dead_stops_when_it_returns(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 4, .founders = 3});

    sim_power_off(sim, "sm1");
    sim_await_master(sim, "sm2", 5000);
    drop(sim, "sm2", "sm1");
    add(sim, "sm2", "sm4"); /* Into the same seat. */

    uint64_t sets = sim_sets_sent(sim, "sm1"), epoch = sim_epoch(sim, "sm2");

    sim_isolate(sim, "sm1");
    sim_start(sim, "sm1");
    sim_run_ms(sim, 60000);
    assert_says(sim_command(sim, "sm1", "status")->json, "does not list it");
    sim_heal_ethernet(sim);
    sim_settle(sim);
    assert_false(sim_is_running(sim, "sm1"));
    assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
    assert_int_equal(sim_epoch(sim, "sm2"), epoch);
    story_end(state);
}

static void test_a_host_that_is_started_before_it_is_added_waits(void **state)
{
    for (unsigned is_isolated = 0; is_isolated < 2; is_isolated++) {
        Sim *sim = story_begin(state, (SimSetup){.members = 4, .founders = 3});
        uint64_t epoch = sim_epoch(sim, "sm1");

        if (is_isolated)
            sim_isolate(sim, "sm4");
        sim_start(sim, "sm4");
        sim_run_ms(sim, 60000);
        assert_int_equal(sim_sets_sent(sim, "sm4"), 0);
        assert_int_equal(sim_epoch(sim, "sm1"), epoch);
        assert_int_not_equal(sim_count_logged(sim, "standing aside"), 0);
        sim_heal_ethernet(sim);
        add(sim, "sm2", "sm4");
        assert_quorum(sim, "sm4", "4 of 4 answer");
        story_end(state);
    }
}

static void test_a_member_that_missed_every_change_follows_the_newcomers(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 5, .founders = 3, .snapshot_entries = 16});

    sim_kill(sim, "sm3");
    add(sim, "sm1", "sm4");
    add(sim, "sm1", "sm5");
    drop(sim, "sm4", "sm1");
    drop(sim, "sm4", "sm2");
    sim_isolate(sim, "sm3");
    sim_start(sim, "sm3"); /* It hears of sm4 only over the fabric, and has never heard its name. */
    sim_run_ms(sim, 30000);
    assert_master(sim, "sm4");
    assert_int_equal(sim_sets_sent(sim, "sm3"), 0);
    sim_heal_ethernet(sim);
    sim_settle(sim);
    sim_run_ms(sim, 200); /* It dials the newcomers only once it has the list. */
    assert_quorum(sim, "sm3", "3 of 3 answer");
    story_end(state);
}

static void test_members_that_are_lost_for_good_are_removed_after_recovery(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 4, .founders = 3});

    sim_power_off(sim, "sm2");
    sim_power_off(sim, "sm3");
    sim_run_ms(sim, 5000);
    assert_says(sim_command(sim, "sm1", "member_remove sm2")->message, "no quorum");
    assert_reply(sim, "sm1", "recover", 0);
    drop(sim, "sm1", "sm2");
    drop(sim, "sm1", "sm3");
    add(sim, "sm1", "sm4");
    sim_start(sim, "sm2");
    sim_settle(sim);
    assert_false(sim_is_running(sim, "sm2"));
    assert_quorum(sim, "sm4", "2 of 2 answer");
    story_end(state);
}

static void test_a_recovered_survivor_outranks_its_own_removal_which_it_had_missed(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_change_tenant(sim, "sm1", 1, 6); /* The first tenant needs every member. */
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_power_off(sim, "sm3");
    sim_run_ms(sim, 3000);
    drop(sim, "sm1", "sm3");
    sim_power_off(sim, "sm1");
    sim_power_off(sim, "sm2");
    sim_start(sim, "sm3");
    sim_run_ms(sim, 10000);
    assert_reply(sim, "sm3", "recover", 0);
    sim_settle(sim);
    sim_change_tenant(sim, "sm3", 0, 3);
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_start(sim, "sm2"); /* Both at once would be a majority of their own. */
    sim_run_ms(sim, 10000);
    sim_start(sim, "sm1");
    sim_run_ms(sim, 10000);
    sim_settle(sim);
    assert_quorum(sim, "sm3", "3 of 3 answer");
    story_end(state);
}

static void test_a_master_stays_if_its_only_successor_is_lost_during_its_removal(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 2});

    assert_reply(sim, "sm2", "member_remove sm1", 0);
    sim_power_off(sim, "sm2");
    sim_run_ms(sim, 20000);
    assert_reply(sim, "sm1", "recover", 0);
    sim_settle(sim);
    drop(sim, "sm1", "sm2");
    assert_quorum(sim, "sm1", "1 of 1 answer");
    story_end(state);
}

static void test_a_second_removal_is_refused_until_the_first_is_done(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 5});

    for (unsigned i = 0; i < 5; i++)
        disk_set_sync_us(sim_disk(sim, sim_name(sim, i)), 100 * US_PER_MS);
    assert_reply(sim, "sm1", "member_remove sm5", 0);
    assert_says(sim_command(sim, "sm1", "member_remove sm4")->message, "sm5 is still being removed");
    story_end(state);
}

static void test_an_unlisted_host_does_not_pass_for_a_dead_member(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 4});
    uint64_t guid = fab_port_view(sim_port(sim, "sm4")).guid;

    drop(sim, "sm1", "sm4");
    sim_kill(sim, "sm3");
    sim_make_spare(sim, "sm4");
    sim_list_only(sim, "sm4", 2); /* So it takes the third seat for its own. */
    sim_isolate(sim, "sm4");
    sim_start(sim, "sm4");
    sim_run_ms(sim, 20000);
    assert_master(sim, "sm1");
    assert_false(sim_is_recorded_port(sim, "sm1", guid));
    assert_true(sim_is_recorded_port(sim, "sm1", fab_port_view(sim_port(sim, "sm3")).guid));
    story_end(state);
}

static void test_a_newcomer_with_a_broken_disk_says_so_and_joins_once_it_is_mended(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 4, .founders = 3});

    drop(sim, "sm1", "sm2"); /* So that its seat is not the one that its options suggest. */
    assert_int_equal(sim_add_member(sim, "sm1", "sm4"), 0);
    disk_set_health(sim_disk(sim, "sm4"), DISK_BROKEN);
    sim_start_newcomer(sim, "sm4");
    sim_run_ms(sim, 10000);
    assert_int_equal(sim_count_logged(sim, "member add there"), 0);
    assert_int_equal(sim_count_logged(sim, "cannot store its seat"), 1);
    assert_says(sim_command(sim, "sm4", "status")->json, "added, but cannot store its seat: ");
    disk_set_health(sim_disk(sim, "sm4"), DISK_WORKING);
    for (int waited_ms = 0; waited_ms < 30000 && sim_is_running(sim, "sm4"); waited_ms += 100)
        sim_run_ms(sim, 100);
    sim_start_newcomer(sim, "sm4");
    sim_settle(sim);
    assert_quorum(sim, "sm4", "3 of 3 answer");
    story_end(state);
}

static void test_bad_newcomers_are_refused(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_says(sim_command(sim, "sm2", "member_add sm4")->message, "is not NAME=HOST:PORT");
    assert_says(sim_command(sim, "sm2", "member_add sm3=127.0.0.1:9")->message, "listed twice");
    assert_says(sim_command(sim, "sm2", "member_add sm4=127.0.0.1:3")->message, "the same address");
    assert_reply(sim, "sm2", "member_add sm3=127.0.0.1:3 --replacing=sm3", 0);
    assert_says(sim_command(sim, "sm2", "member_remove sm9")->message, "no member is called");
    assert_quorum(sim, "sm2", "3 of 3 answer");
    story_end(state);

    sim = story_begin(state, (SimSetup){.members = 1});
    assert_says(sim_command(sim, "sm1", "member_add sm2=127.0.0.1:2")->message, "has no address");
    story_end(state);
}

static void test_random_faults_during_changes_of_members(void **state)
{
    for (uint32_t first = test_seed(), seed = first; seed < first + RANDOM_RUNS; seed++)
        story_run_seed(state, chaos_run_members, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_one_member_grows_to_five_and_back_with_no_handover),
        STORY(test_a_master_that_is_removed_hands_over_first),
        STORY(test_newcomers_take_over_from_all_the_founders),
        STORY(test_a_removal_that_would_end_the_quorum_is_refused),
        STORY(test_a_member_that_was_removed_while_dead_stops_when_it_returns),
        STORY(test_a_host_that_is_started_before_it_is_added_waits),
        STORY(test_a_member_that_missed_every_change_follows_the_newcomers),
        STORY(test_members_that_are_lost_for_good_are_removed_after_recovery),
        STORY(test_a_recovered_survivor_outranks_its_own_removal_which_it_had_missed),
        STORY(test_a_master_stays_if_its_only_successor_is_lost_during_its_removal),
        STORY(test_a_second_removal_is_refused_until_the_first_is_done),
        STORY(test_an_unlisted_host_does_not_pass_for_a_dead_member),
        STORY(test_a_newcomer_with_a_broken_disk_says_so_and_joins_once_it_is_mended),
        STORY(test_bad_newcomers_are_refused),
        STORY(test_random_faults_during_changes_of_members),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
