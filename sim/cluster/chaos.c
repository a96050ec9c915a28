#include "cluster/chaos.h"

#include "cluster/greed.h"
#include "cluster/mishaps.h"
#include "cluster/site.h"

/* The next fault comes at once, or in the middle of what the last one set off, or after it. */
static void pause_between(Sim *sim)
{
    int way = sim_random(sim, 0, 3);

    if (way == 0)
        sim_run_sets(sim, (uint64_t)sim_random(sim, 1, 30), 2000);
    else
        sim_run_ms(sim, sim_random(sim, 0, way == 1 ? 10 : way == 2 ? 1000 : 4000));
}

static SimSetup draw_setup(uint32_t seed)
{
    static const char *const shapes[] = {"ft2 4", "ft2 4", "ft2 4", "ft3 4 2", "random 5 4", "torus 3"};
    static const unsigned sizes[] = {3, 3, 3, 3, 5, 3, 1};
    SimSetup setup = {.seed = seed,
                      .shape = shapes[seed % G_N_ELEMENTS(shapes)],
                      .members = sizes[seed % G_N_ELEMENTS(sizes)],
                      .snapshot_entries = seed % 5 < 3 ? 16 : 0,
                      .has_auto_m_key = seed % 17 < 8,
                      .has_auto_sm_key = seed % 17 < 4,
                      .ends_expected_holds = true,
                      .flags = seed % 13 < 3 ? "--qos" : NULL};

    setup.last_is_witness = setup.members == 3 && seed % 11 == 0;
    return setup;
}

/* The first tenant needs every member, so half the stories get one before any fault. */
static void begin(Sim *sim, Mishaps *mishaps)
{
    int way = sim_random(sim, 0, 3);

    if (way == 0 && !sim_random(sim, 0, 3)) {
        mishaps_start_stranger(mishaps);
        sim_run_ms(sim, sim_random(sim, 0, 1000));
    }
    sim_start_all(sim);
    if (way == 0) {
        sim_run_sets(sim, (uint64_t)sim_random(sim, 1, 150), 5000);
        return;
    }
    sim_await_master(sim, NULL, 5000);
    if (way > 1 && !sim_failure(sim)) {
        sim_change_tenant(sim, sim_master(sim), 0, (uint64_t)sim_random(sim, 1, 0xffff));
        sim_await_tenants(sim);
    }
}

/* A quarter of the events are `special`, if there is one. */
static Sim *run(SimSetup setup, void (*special)(Sim *sim, Mishaps *mishaps))
{
    Sim *sim = sim_new(&setup);
    Mishaps *mishaps = mishaps_new(sim, &setup);

    site_vary_hosts(sim);
    if (!sim_random(sim, 0, 3))
        site_vary_firmware(sim);

    int count = sim_random(sim, 5, 25);
    int greedy_at = sim_random(sim, 0, 9) ? 0 : sim_random(sim, 1, count); /* With so many events left. */

    if (greedy_at)
        greed_shrink_tables(sim);
    begin(sim, mishaps);
    for (; count > 0 && !sim_failure(sim); count--) {
        if (count == greedy_at)
            mishaps_let_host_be_greedy(mishaps);
        else if (special && !sim_random(sim, 0, 3))
            special(sim, mishaps);
        else
            mishaps_strike(mishaps);
        pause_between(sim);
    }
    if (!sim_failure(sim))
        mishaps_calm_down(mishaps);
    mishaps_free(mishaps);
    return sim;
}

Sim *chaos_run(uint32_t seed)
{
    return run(draw_setup(seed), NULL);
}

static void strike_rarely(Sim *sim G_GNUC_UNUSED, Mishaps *mishaps)
{
    mishaps_strike_rarely(mishaps);
}

Sim *chaos_run_wide(uint32_t seed)
{
    return run(draw_setup(seed), strike_rarely);
}

static void change_members_twice(Sim *sim, Mishaps *mishaps)
{
    mishaps_change_members(mishaps);
    pause_between(sim);
    mishaps_change_members(mishaps);
}

Sim *chaos_run_members(uint32_t seed)
{
    SimSetup setup = draw_setup(seed);

    setup.founders = MIN(setup.members, 3);
    setup.members = 5;
    return run(setup, change_members_twice);
}
