#include "story.h"

int story_setup(void **state)
{
    *state = g_new0(Story, 1);
    return 0;
}

int story_teardown(void **state)
{
    Story *story = *state;

    if (story->sim && !story->has_ended)
        sim_print_trace(story->sim);
    g_clear_pointer(&story->sim, sim_free);
    g_free(story);
    return 0;
}

Sim *story_new(void **state, SimSetup setup)
{
    Story *story = *state;

    g_clear_pointer(&story->sim, sim_free);
    setup.seed = setup.seed ? setup.seed : test_seed();
    story->has_ended = false;
    return story->sim = sim_new(&setup);
}

Sim *story_begin(void **state, SimSetup setup)
{
    Sim *sim = story_new(state, setup);

    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_settle(sim);
    assert_null(sim_failure(sim));
    return sim;
}

void story_end(void **state)
{
    Story *story = *state;

    sim_settle(story->sim);
    assert_null(sim_failure(story->sim));
    story->has_ended = true;
}

bool story_hosts_get_paths(Sim *sim, const char *from, const char *to)
{
    FabHost *host = fab_port_host(sim_port(sim, from));
    uint64_t before = fab_host_view(host).paths;

    fab_host_ask_path(host, sim_port(sim, to), FAB_PATH_IPOIB);
    sim_run_ms(sim, 50);
    return fab_host_view(host).paths > before;
}

FabPort *story_uplink(Sim *sim, const char *host)
{
    FabNode *leaf = fab_port_node(fab_port_peer(sim_port(sim, host)));

    return fab_port(leaf, fab_node_port_count(leaf));
}

void story_pull(Sim *sim, FabPort *port)
{
    sim_note(sim, "the cable of %s[%u] is pulled", fab_node_name(fab_port_node(port)), fab_port_number(port));
    fab_unlink(port);
    sim_fabric_changed(sim);
}

void story_replug(Sim *sim, FabPort *port)
{
    sim_note(sim, "the cable of %s[%u] is put back", fab_node_name(fab_port_node(port)), fab_port_number(port));
    fab_relink(port);
    sim_fabric_changed(sim);
}

bool story_can_reach(Sim *sim, const char *from, const char *to)
{
    FabPort *target = sim_port(sim, to);

    return fab_trace(sim_port(sim, from), fab_port_view(target).lid, 0, NULL) == target;
}

unsigned story_host(Sim *sim, const char *name)
{
    unsigned host = 0;

    while (sim_host(sim, host) != sim_port(sim, name))
        host++;
    return host;
}

void story_run_seed(void **state, Sim *(*run)(uint32_t seed), uint32_t seed)
{
    Story *story = *state;

    g_clear_pointer(&story->sim, sim_free);
    story->has_ended = false;
    story->sim = run(seed);
    assert_null(sim_failure(story->sim));
    story->has_ended = true;
}
