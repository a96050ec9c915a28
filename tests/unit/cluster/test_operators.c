/* Commands that move the role, by qsmctl and by SMInfo. */
#include "story.h"

#include "mad/sm_info.h"

static void test_a_failover_holds_against_the_priorities_and_is_an_event(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm2", "failover --to=sm3", 0);
    assert_master(sim, "sm3");
    sim_run_ms(sim, 60000);
    assert_master(sim, "sm3");
    assert_true(sim_count_logged(sim, "master changed to=sm3 epoch=2 reason=\"an operator asked"));
    assert_says(sim_command(sim, "sm1", "status")->json, "\"if_master_died\":\"sm1 would take over\"");
    story_end(state);
}

static void test_a_master_that_reads_of_a_failover_late_is_not_held_down(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_isolate(sim, "sm1"); /* It hears of the new term over the fabric. */
    sim_run_ms(sim, 1000);
    assert_reply(sim, "sm3", "failover --to=sm3", 0);
    sim_heal_ethernet(sim);
    sim_run_ms(sim, 3000);
    assert_string_equal(sim_sm_state(sim, "sm1"), "STANDBY");
    story_end(state);
}

static void test_a_drained_member_is_master_only_if_nobody_else_is_left(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm3", "drain sm1", 0);
    sim_await_master(sim, "sm2", 100);
    assert_string_equal(sim_sm_state(sim, "sm1"), "NOT-ACTIVE");
    assert_reply(sim, "sm3", "failover --to=sm1", 1);
    assert_reply(sim, "sm3", "drain sm3", 0);
    assert_says(sim_command(sim, "sm3", "drain sm2")->message, "no other member could be master");
    sim_kill(sim, "sm2");
    sim_await_master(sim, "sm1", 100);
    assert_reply(sim, "sm1", "undrain sm3", 0);
    sim_await_master(sim, "sm3", 1000);
    story_end(state);
}

static void test_a_pause_keeps_the_role_with_a_live_master_only(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm2", "pause", 0);
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 100);
    sim_start(sim, "sm1");
    sim_run_ms(sim, 60000);
    assert_master(sim, "sm2");
    assert_reply(sim, "sm3", "resume", 0);
    sim_await_master(sim, "sm1", 1000);
    story_end(state);
}

/* sm3 claims the role before it has heard of what the operator was just told is done. */
static Sim *claim_in_ignorance_of(void **state, const char *command)
{
    Sim *sim = story_begin(state, (SimSetup){.seed = 1});

    sim_run_ms(sim, 1000);
    assert_int_equal(sim_count_logged(sim, "log has a leader name=sm3"), 0);
    sim_cut(sim, NULL, "sm3");
    assert_reply(sim, "sm1", command, 0);
    assert_reply(sim, "sm3", "priority sm3 15", 0);
    sim_run_ms(sim, 20);
    sim_heal_ethernet(sim);
    return sim;
}

static void test_a_claim_does_not_undo_a_drain_that_overtook_it(void **state)
{
    Sim *sim = claim_in_ignorance_of(state, "drain sm2");

    sim_await_master(sim, "sm3", 400); /* Sooner than a lost claim is sent again. */
    sim_settle(sim);
    assert_string_equal(sim_sm_state(sim, "sm2"), "NOT-ACTIVE");
    story_end(state);
}

static void test_a_claim_does_not_undo_a_pause_that_overtook_it(void **state)
{
    Sim *sim = claim_in_ignorance_of(state, "pause");

    sim_run_ms(sim, 5000);
    assert_master(sim, "sm1");
    assert_reply(sim, "sm2", "resume", 0);
    sim_await_master(sim, "sm3", 1000);
    story_end(state);
}

static void test_a_claim_does_not_undo_a_drain_that_is_still_being_committed(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    for (unsigned member = 0; member < 3; member++)
        disk_set_sync_us(sim_disk(sim, sim_name(sim, member)), 200 * US_PER_MS);
    sim_begin_command(sim, "sm1", "drain sm2");
    sim_run_ms(sim, 110);
    assert_string_equal(sim_sm_state(sim, "sm2"), "STANDBY");
    assert_reply(sim, "sm3", "failover --to=sm3", 0);
    sim_settle(sim);
    assert_string_equal(sim_sm_state(sim, "sm2"), "NOT-ACTIVE");
    story_end(state);
}

static void test_a_new_priority_moves_the_role(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm1", "priority sm3 16", 1);
    assert_reply(sim, "sm1", "priority sm3 15", 0);
    sim_await_master(sim, "sm3", 1000);
    story_end(state);
}

static void test_ok_to_stop_guards_the_quorum(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_reply(sim, "sm2", "ok-to-stop sm1", 0);
    assert_reply(sim, "sm2", "ok-to-stop sm9", 1);
    sim_kill(sim, "sm3");
    sim_run_ms(sim, 10);
    assert_says(sim_command(sim, "sm2", "ok-to-stop sm2")->message, "no quorum");
    assert_reply(sim, "sm2", "ok-to-stop sm3", 0);
    assert_says(sim_command(sim, "sm2", "status")->json, "sm2 would take over without a quorum");
    story_end(state);
}

static void test_sigterm_hands_over_before_the_member_exits(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_terminate(sim, "sm1");
    sim_await_writer(sim, "sm2", 10);
    sim_run_ms(sim, 600);
    assert_false(sim_is_running(sim, "sm1"));
    story_end(state);
}

/* A member in each state that lasts. */
static const char *member_in(Sim *sim, SmState state)
{
    if (state == SM_NOT_ACTIVE)
        assert_int_equal(sim_set_sm_info(sim, "sm3", SM_INFO_DISABLE, SM_MASTER, 1), 0);
    if (state != SM_DISCOVERING)
        return state == SM_MASTER ? "sm1" : "sm3";
    sim_hang(sim, "sm2", "sweep", true); /* It cannot finish looking at the fabric. */
    sim_kill(sim, "sm1");
    sim_kill(sim, "sm3");
    sim_run_ms(sim, 4000);
    return "sm2";
}

static void test_every_sm_info_modifier_in_every_state_does_what_the_standard_says_or_nothing(void **state)
{
    enum { REFUSED = -1 };
    static const int outcomes[][6] = {
        /*                  none     HANDOVER   ACKNOWLEDGE DISABLE        STANDBY     DISCOVER */
        [SM_NOT_ACTIVE] = {REFUSED, REFUSED, REFUSED, REFUSED, SM_STANDBY, REFUSED},
        [SM_DISCOVERING] = {REFUSED, SM_MASTER, REFUSED, REFUSED, REFUSED, REFUSED},
        [SM_STANDBY] = {REFUSED, SM_MASTER, SM_STANDBY, SM_NOT_ACTIVE, REFUSED, SM_STANDBY},
        [SM_MASTER] = {REFUSED, SM_MASTER, SM_MASTER, REFUSED, REFUSED, REFUSED},
    };

    for (SmState from = SM_NOT_ACTIVE; from <= SM_MASTER; from++) {
        for (uint32_t modifier = 0; modifier <= SM_INFO_DISCOVER; modifier++) {
            Sim *sim = story_begin(state, (SimSetup){.seed = 1});
            const char *name = member_in(sim, from);
            SmState sender = modifier == SM_INFO_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER;
            int outcome = outcomes[from][modifier];

            assert_int_not_equal(sim_set_sm_info(sim, name, modifier, sender, 2), 0);
            assert_int_not_equal(sim_set_sm_info(sim, name, modifier, SM_DISCOVERING, 1), 0);
            assert_string_equal(sim_sm_state(sim, name), sm_state_name(from));
            assert_int_equal(sim_set_sm_info(sim, name, modifier, sender, 1) != 0, outcome == REFUSED);
            sim_run_ms(sim, 100);
            assert_string_equal(sim_sm_state(sim, name), sm_state_name(outcome == REFUSED ? from : (SmState)outcome));
            sim_hang(sim, "sm2", "sweep", false);
            sim_start_all(sim);
            story_end(state);
        }
    }
}

static void test_the_subnet_prefix_reaches_the_ports(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.flags = "--subnet_prefix 0xfec0000000000007"});

    assert_int_equal(fab_port_view(sim_port(sim, "h5")).gid_prefix, 0xfec0000000000007);
    assert_true(story_hosts_get_paths(sim, "h1", "h5"));
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_failover_holds_against_the_priorities_and_is_an_event),
        STORY(test_a_master_that_reads_of_a_failover_late_is_not_held_down),
        STORY(test_a_drained_member_is_master_only_if_nobody_else_is_left),
        STORY(test_a_pause_keeps_the_role_with_a_live_master_only),
        STORY(test_a_claim_does_not_undo_a_drain_that_overtook_it),
        STORY(test_a_claim_does_not_undo_a_pause_that_overtook_it),
        STORY(test_a_claim_does_not_undo_a_drain_that_is_still_being_committed),
        STORY(test_a_new_priority_moves_the_role),
        STORY(test_ok_to_stop_guards_the_quorum),
        STORY(test_sigterm_hands_over_before_the_member_exits),
        STORY(test_every_sm_info_modifier_in_every_state_does_what_the_standard_says_or_nothing),
        STORY(test_the_subnet_prefix_reaches_the_ports),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
