/* With more ports than LIDs, those that are left out are named, and the rest of the fabric works. */
#include "story.h"

static FabNode *switch_of(Sim *sim, const char *host)
{
    return fab_port_node(fab_port_peer(sim_port(sim, host)));
}

static bool is_served(FabPort *host)
{
    return fab_port_view(host).state == FAB_ACTIVE;
}

static void set_uplinks(Sim *sim, FabNode *leaf, void (*change)(Sim *sim, FabPort *port))
{
    for (unsigned number = fab_node_port_count(leaf); number > fab_node_port_count(leaf) / 2; number--)
        change(sim, fab_port(leaf, number));
    sim_run_ms(sim, 15000);
}

/* 63 LIDs for 15 switches and 50 hosts. */
static Sim *new_crowd(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.shape = "ft2 10"});
    FabLimits limits = fab_node_limits(switch_of(sim, "sm1"));

    limits.lft_cap = 64;
    assert_true(fab_node_set_limits(switch_of(sim, "sm1"), &limits, NULL));
    sim_excuse_lids(sim);
    return sim;
}

static void start(Sim *sim)
{
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_run_ms(sim, 3000);
}

/* sim_settle() would wait for every host. */
static void end_with_served_hosts(void **state, unsigned expected)
{
    Story *story = *state;
    Sim *sim = story->sim;
    FabPort *master = sim_port(sim, sim_master(sim));
    unsigned served = 0;

    assert_true(is_served(master));
    for (unsigned host = 0; host < sim_host_count(sim); host++) {
        FabPort *port = sim_host(sim, host);

        if (!is_served(port))
            continue;
        served++;
        assert_int_equal(fab_port_view(port).sm_lid, fab_port_view(master).lid);
        assert_ptr_equal(fab_trace(master, fab_port_view(port).lid, 0, NULL), port);
        assert_ptr_equal(fab_trace(port, fab_port_view(master).lid, 0, NULL), master);
    }
    assert_int_equal(served, expected);
    assert_says(sim_command(sim, sim_master(sim), "status")->json, "no LID is left");
    assert_null(sim_failure(sim));
    story->has_ended = true;
}

static void test_a_member_that_was_away_keeps_its_lid_and_can_take_over(void **state)
{
    Sim *sim = new_crowd(state);

    start(sim);
    sim_power_off(sim, "sm2");
    sim_run_ms(sim, 15000);
    sim_start(sim, "sm2");
    sim_run_ms(sim, 15000);
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 3000);
    sim_run_ms(sim, 15000);
    end_with_served_hosts(state, 48);
}

static void test_hosts_whose_lids_were_given_away_while_they_were_cut_off_do_not_stay_active(void **state)
{
    Sim *sim = new_crowd(state);

    start(sim);
    set_uplinks(sim, switch_of(sim, "h7"), story_pull);
    set_uplinks(sim, switch_of(sim, "h7"), story_replug);
    end_with_served_hosts(state, 48);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_member_that_was_away_keeps_its_lid_and_can_take_over),
        STORY(test_hosts_whose_lids_were_given_away_while_they_were_cut_off_do_not_stay_active),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
