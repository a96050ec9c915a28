/* A cluster that is restored from a backup meets the live fabric, and the hosts of the cluster that it replaces. */
#include "story.h"

static void give_tenant(Sim *sim, const char *asked, const char *host)
{
    sim_change_tenant(sim, asked, 0, sim_partition(sim, 0).hosts | 1ULL << story_host(sim, host));
    assert_int_equal(sim_await_tenants(sim), 0);
}

static void back_up(Sim *sim)
{
    sim_take_backup(sim, "sm1", "sm1");
    sim_share_backup(sim, "sm1", "sm2");
    sim_share_backup(sim, "sm1", "sm3");
}

static void wipe_all(Sim *sim)
{
    for (unsigned member = 0; member < 3; member++) {
        sim_kill(sim, sim_name(sim, member));
        disk_wipe(sim_disk(sim, sim_name(sim, member)));
    }
}

static void test_an_old_backup_leaves_later_tenants_their_keys_until_it_is_trusted(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    back_up(sim);
    give_tenant(sim, "sm1", "h2");
    wipe_all(sim);

    uint64_t sets = sim_pkey_sets_sent(sim);

    sim_start_all(sim);
    sim_await_master(sim, "sm1", 5000);
    assert_int_equal(sim_pkey_sets_sent(sim), sets);
    assert_int_not_equal(sim_command(sim, "sm2", "wait-up")->exit_status, 0);
    assert_says(sim_command(sim, "sm2", "status")->json, "port 1: the policy would take away P_Key 0x8010");
    sim_expect_first_policy(sim);
    assert_reply(sim, "sm2", "recover --trust-policy", 0);
    assert_false(sim_holds_tenant(sim, story_host(sim, "h2"), 0));
    story_end(state);
}

static void test_an_old_backup_gives_back_no_key_that_was_revoked_since(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    give_tenant(sim, "sm1", "h2");
    give_tenant(sim, "sm1", "h5");
    back_up(sim);
    sim_change_tenant(sim, "sm1", 0, 1ULL << story_host(sim, "h2"));
    assert_int_equal(sim_await_tenants(sim), 0);
    wipe_all(sim);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 5000);
    assert_null(sim_failure(sim));
    assert_false(sim_holds_tenant(sim, story_host(sim, "h5"), 0));
    sim_change_tenant(sim, "sm1", 0, 1ULL << story_host(sim, "h2"));
    sim_await_tenants(sim);
    assert_reply(sim, "sm2", "recover --trust-policy", 0);
    story_end(state);
}

static void test_a_current_backup_needs_no_command_and_writes_no_key(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.has_auto_m_key = true});

    give_tenant(sim, "sm1", "h2");
    sim_settle(sim);
    back_up(sim);
    wipe_all(sim);

    uint64_t sets = sim_pkey_sets_sent(sim);

    sim_start_all(sim);
    assert_reply(sim, "sm1", "wait-up", 0);
    assert_int_equal(sim_pkey_sets_sent(sim), sets);
    story_end(state);
}

static void test_a_members_folder_from_before_the_restore_takes_nothing_with_its_higher_epoch(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.snapshot_entries = 16}); /* A snapshot shows it that epoch. */

    give_tenant(sim, "sm1", "h2");
    back_up(sim);
    for (int moves = 0; moves < 3; moves++) {
        assert_reply(sim, "sm1", "failover --to=sm2", 0);
        assert_reply(sim, "sm1", "failover --to=sm1", 0);
    }
    sim_settle(sim);
    sim_kill(sim, "sm1");
    disk_copy(sim_spare_disk(sim), sim_disk(sim, "sm1"));
    sim_start(sim, "sm1");
    wipe_all(sim);
    sim_start_all(sim);
    sim_settle(sim);
    sim_kill(sim, "sm1");
    disk_copy(sim_disk(sim, "sm1"), sim_spare_disk(sim));
    sim_await_master(sim, "sm2", 15000);

    uint64_t sets = sim_sets_sent(sim, "sm1");

    sim_start(sim, "sm1");
    sim_run_ms(sim, 60000);
    assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
    assert_master(sim, "sm2");
    sim_kill(sim, "sm1");
    disk_wipe(sim_disk(sim, "sm1"));
    story_end(state);
}

/* sm1 and sm2 are each a cluster of one, and sm1 has the higher priority. Its backup is ready for sm2. */
static Sim *begin_with_backup(void **state, unsigned variant)
{
    Sim *sim = story_new(state, (SimSetup){.members = 2, .are_apart = true, .has_auto_m_key = variant > 1});

    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 5000);
    if (variant > 0)
        give_tenant(sim, "sm1", "h2");
    sim_run_ms(sim, 1000);
    sim_take_backup(sim, "sm1", "sm2");
    return sim;
}

enum { VARIANTS = 3 }; /* An open policy, one that isolates, and one that has M_Keys too. */

static void end_with_successor(void **state, Sim *sim)
{
    assert_null(sim_failure(sim));
    assert_master(sim, "sm2");
    sim_kill(sim, "sm1");
    story_end(state);
}

static void test_the_old_folder_of_a_cluster_of_one_never_takes_the_fabric_from_its_successor(void **state)
{
    for (unsigned variant = 0; variant < VARIANTS; variant++) {
        Sim *sim = begin_with_backup(state, variant);

        sim_kill(sim, "sm1");
        sim_start(sim, "sm2");
        sim_await_master(sim, "sm2", 5000);

        uint64_t sets = sim_sets_sent(sim, "sm1");

        sim_start(sim, "sm1");
        sim_run_ms(sim, 30000);
        assert_master(sim, "sm2");
        assert_int_equal(sim_count_logged(sim, "standing by for good"), 1);
        sim_kill(sim, "sm2");
        sim_run_ms(sim, 120000);
        assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
        sim_start(sim, "sm2");
        sim_await_master(sim, "sm2", 5000);
        end_with_successor(state, sim);
    }
}

static void test_the_old_folder_of_a_cluster_of_one_that_came_first_hands_over(void **state)
{
    for (unsigned variant = 0; variant < VARIANTS; variant++) {
        Sim *sim = begin_with_backup(state, variant);

        sim_start(sim, "sm2");
        sim_await_master(sim, "sm2", 5000);

        uint64_t sets = sim_sets_sent(sim, "sm1");

        sim_run_ms(sim, 60000);
        assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
        end_with_successor(state, sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_an_old_backup_leaves_later_tenants_their_keys_until_it_is_trusted),
        STORY(test_an_old_backup_gives_back_no_key_that_was_revoked_since),
        STORY(test_a_current_backup_needs_no_command_and_writes_no_key),
        STORY(test_a_members_folder_from_before_the_restore_takes_nothing_with_its_higher_epoch),
        STORY(test_the_old_folder_of_a_cluster_of_one_never_takes_the_fabric_from_its_successor),
        STORY(test_the_old_folder_of_a_cluster_of_one_that_came_first_hands_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
