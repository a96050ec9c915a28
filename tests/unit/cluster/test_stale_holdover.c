/* A member misses an operator's command, and then manages the fabric alone until the others return. */
#include "story.h"

static unsigned routes_over_the_link(Sim *sim)
{
    FabNode *leaf = fab_node(sim_fabric(sim), "leaf1");
    unsigned count = 0;

    for (uint16_t lid = 1; lid < 200; lid++)
        count += fab_switch_route(leaf, lid) == 4;
    return count;
}

static void miss_and_hold_over(Sim *sim, const char *stale, const char *command)
{
    const char *other = g_str_equal(stale, "sm1") ? "sm3" : "sm1";

    sim_kill(sim, stale);
    sim_await_master(sim, NULL, 20000);
    sim_run_ms(sim, 3000);
    assert_int_equal(sim_command(sim, other, command)->exit_status, 0);
    sim_kill(sim, other);
    sim_kill(sim, "sm2");
    sim_start(sim, stale);
    sim_await_master(sim, stale, 20000);
    sim_run_ms(sim, 2000);
    sim_start_all(sim);
    sim_settle(sim);
}

static void assert_isolated(Sim *sim, bool is_isolated)
{
    assert_int_equal(routes_over_the_link(sim) == 0, is_isolated);
    assert_int_equal(strstr(sim_command(sim, "sm2", "status")->json, "isolated by an operator") != NULL, is_isolated);
}

/* sm1 stays master when the others return, and sm3 gives way. */
static void tell_for_each_stale_member(void **state, bool isolates)
{
    for (int i = 0; i < 2; i++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        if (!isolates) {
            assert_int_equal(sim_command(sim, "sm1", "port_isolate leaf1/4")->exit_status, 0);
            sim_settle(sim);
        }
        miss_and_hold_over(sim, i ? "sm1" : "sm3", isolates ? "port_isolate leaf1/4" : "port_release leaf1/4");
        sim_run_ms(sim, 2000);
        assert_isolated(sim, isolates);
        assert_int_equal(sim_command(sim, "sm2", "sweep")->exit_status, 0);
        sim_run_ms(sim, 30000);
        assert_isolated(sim, isolates);
        story_end(state);
    }
}

static void test_a_committed_isolation_outlasts_the_holdover(void **state)
{
    tell_for_each_stale_member(state, true);
}

static void test_a_committed_release_outlasts_the_holdover(void **state)
{
    tell_for_each_stale_member(state, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_committed_isolation_outlasts_the_holdover),
        STORY(test_a_committed_release_outlasts_the_holdover),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
