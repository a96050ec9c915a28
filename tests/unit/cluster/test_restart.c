/* Restarts in place, and the end of an upgrade. */
#include "story.h"

#include "cluster/chaos.h"
#include "sa/ageing.h"

enum { EXEC_MS = 300, RANDOM_RUNS = 30 };

static FabHostView all_hosts(Sim *sim)
{
    FabHostView sum = {0};

    for (unsigned host = 0; host < sim_host_count(sim); host++) {
        FabHostView view = fab_host_view(fab_port_host(sim_host(sim, host)));

        sum.reregisters += view.reregisters;
        sum.refusals += view.refusals;
    }
    return sum;
}

static void execute(Sim *sim, const char *name)
{
    assert_reply(sim, name, "restart", 0);
    for (int ms = 0; ms < 1000 && sim_is_running(sim, name); ms++)
        sim_run_ms(sim, 1);
    assert_false(sim_is_running(sim, name));
}

static void restart(Sim *sim, const char *name)
{
    execute(sim, name);
    sim_run_ms(sim, EXEC_MS);
    sim_start(sim, name);
}

static void assert_master_resumes_unnoticed(Sim *sim, const char *master)
{
    uint64_t sets = sim_sets_sent(sim, NULL), epoch = sim_epoch(sim, master);
    FabHostView before = all_hosts(sim);

    execute(sim, master);
    fab_host_ask_path(fab_port_host(sim_port(sim, "h1")), sim_port(sim, "h2"), FAB_PATH_RDMA_CM);
    sim_run_ms(sim, EXEC_MS);
    sim_start(sim, master);
    sim_await_master(sim, master, 1000 - EXEC_MS);
    assert_true(story_hosts_get_paths(sim, "h2", "h1"));
    sim_run_ms(sim, 15000);
    assert_master(sim, master);
    assert_int_equal(sim_epoch(sim, master), epoch + 1);
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    assert_int_equal(all_hosts(sim).reregisters, before.reregisters);
    assert_int_equal(all_hosts(sim).refusals, before.refusals);
}

static void test_a_master_resumes_with_no_set_and_no_membership_ages(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    unsigned host = story_host(sim, "h1");

    sim_join(sim, host, 0);
    sim_settle(sim);
    assert_true(sim_is_acknowledged(sim, host, 0));
    assert_master_resumes_unnoticed(sim, "sm1");
    sim_join(sim, host, 1); /* After ClientReregister this would show that the first is forgotten. */
    sim_settle(sim);
    assert_true(sim_count_logged(sim, "reason=\"it restarted in place"));

    uint64_t sets = sim_sets_sent(sim, NULL);

    sim_run_ms(sim, AGEING_MS + 10000);
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    story_end(state);
}

static void test_a_lone_member_resumes_with_no_set(void **state)
{
    assert_master_resumes_unnoticed(story_begin(state, (SimSetup){.members = 1}), "sm1");
    story_end(state);
}

static void test_a_master_that_others_outrank_keeps_the_role(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm1", "pause", 0);
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 1000);
    sim_start(sim, "sm1");
    sim_run_ms(sim, 15000);
    assert_string_equal(sim_sm_state(sim, "sm1"), "STANDBY");
    assert_master_resumes_unnoticed(sim, "sm2");
    story_end(state);
}

static void test_a_standby_returns_with_no_hold_down(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t sets = sim_sets_sent(sim, NULL);

    restart(sim, "sm2");
    sim_run_ms(sim, 1000);
    assert_string_equal(sim_sm_state(sim, "sm2"), "STANDBY");
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    story_end(state);
}

static void test_a_standby_takes_over_from_a_late_master_which_then_writes_nothing(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    execute(sim, "sm1");
    assert_in_range(sim_await_master(sim, "sm2", 2500), 1500, 2500);

    uint64_t sets = sim_sets_sent(sim, "sm1"), epoch = sim_epoch(sim, "sm2");

    sim_start(sim, "sm1");
    sim_run_ms(sim, 5000);
    assert_master(sim, "sm2");
    assert_int_equal(sim_epoch(sim, "sm1"), epoch);
    assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
    story_end(state);
}

static void test_a_return_at_the_end_of_the_wait_leaves_one_writer(void **state)
{
    for (int late_ms = 1900; late_ms <= 2020; late_ms += 20) {
        Sim *sim = story_begin(state, (SimSetup){0});

        execute(sim, "sm1");
        sim_run_ms(sim, late_ms);
        sim_start(sim, "sm1");
        sim_await_master(sim, NULL, 2000);
        story_end(state);
    }
}

static void test_a_master_without_a_quorum_refuses_to_restart(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_isolate(sim, NULL);
    sim_run_ms(sim, 5000);
    assert_says(sim_command(sim, "sm1", "restart")->message, "restore the quorum");
    sim_run_ms(sim, 1000);
    assert_master(sim, "sm1");
    sim_heal_ethernet(sim);
    story_end(state);
}

static void test_finalizing_needs_every_member(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    sim_run_ms(sim, 100);
    assert_says(sim_command(sim, "sm2", "upgrade_finalize")->message, "sm3 does not answer");
    sim_start(sim, "sm3");
    sim_settle(sim);
    assert_reply(sim, "sm2", "upgrade_finalize", 0);
    story_end(state);
}

static void test_restarts_among_random_faults_break_no_promise(void **state)
{
    for (uint32_t first = test_seed(), seed = first; seed < first + RANDOM_RUNS; seed++)
        story_run_seed(state, chaos_run_wide, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_master_resumes_with_no_set_and_no_membership_ages),
        STORY(test_a_lone_member_resumes_with_no_set),
        STORY(test_a_master_that_others_outrank_keeps_the_role),
        STORY(test_a_standby_returns_with_no_hold_down),
        STORY(test_a_standby_takes_over_from_a_late_master_which_then_writes_nothing),
        STORY(test_a_return_at_the_end_of_the_wait_leaves_one_writer),
        STORY(test_a_master_without_a_quorum_refuses_to_restart),
        STORY(test_finalizing_needs_every_member),
        STORY(test_restarts_among_random_faults_break_no_promise),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
