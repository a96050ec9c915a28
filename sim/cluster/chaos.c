#include "cluster/chaos.h"

#include "fabric/foreign.h"

enum { SMP_RETRIES_MS = 800 };

typedef struct {
    Sim *sim;
    unsigned members;
    GPtrArray *cables; /* One end of each. */
    GPtrArray *pulled;
    FabForeignSm *foreign;
    int64_t pulled_ms;
    bool has_lost_disk; /* One member's data may be lost at a time. */
} Chaos;

static int draw(const Chaos *chaos, int least, int most)
{
    return sim_random(chaos->sim, least, most);
}

static unsigned draw_below(const Chaos *chaos, unsigned limit)
{
    return (unsigned)draw(chaos, 0, (int)limit - 1);
}

/* Mostly the master, since that is where the faults matter. */
static const char *pick_member(const Chaos *chaos)
{
    const char *master = sim_master(chaos->sim);

    return master && draw(chaos, 0, 2) ? master : sim_name(chaos->sim, draw_below(chaos, chaos->members));
}

static const char *pick_awake(const Chaos *chaos)
{
    const char *name = pick_member(chaos);

    return sim_is_running(chaos->sim, name) && !sim_is_frozen(chaos->sim, name) ? name : NULL;
}

static void end_member(Chaos *chaos)
{
    static void (*const ways[])(Sim *, const char *) = {sim_kill, sim_kill, sim_terminate, sim_power_off};
    const char *name = pick_member(chaos);

    if (sim_is_running(chaos->sim, name))
        ways[draw_below(chaos, G_N_ELEMENTS(ways))](chaos->sim, name);
}

static void revive(Chaos *chaos, const char *name)
{
    if (sim_is_spare(chaos->sim, name))
        return;
    if (!sim_is_running(chaos->sim, name))
        sim_start(chaos->sim, name);
    else if (sim_is_frozen(chaos->sim, name))
        sim_thaw(chaos->sim, name);
}

static void lose_all_power(Chaos *chaos)
{
    for (unsigned member = 0; member < chaos->members; member++)
        sim_power_off(chaos->sim, sim_name(chaos->sim, member));
    sim_run_ms(chaos->sim, draw(chaos, 0, 500));
    for (unsigned member = 0; member < chaos->members; member++)
        if (draw(chaos, 0, 3))
            revive(chaos, sim_name(chaos->sim, member));
}

static void revive_member(Chaos *chaos)
{
    for (unsigned member = 0; member < chaos->members; member++)
        if (draw(chaos, 0, 1))
            revive(chaos, sim_name(chaos->sim, member));
}

static void freeze_member(Chaos *chaos)
{
    const char *name = pick_awake(chaos);

    if (!name)
        return;
    sim_freeze(chaos->sim, name);
    if (draw(chaos, 0, 1)) {
        sim_run_ms(chaos->sim, draw(chaos, 100, 2500));
        sim_thaw(chaos->sim, name);
    }
}

static void hang_part(Chaos *chaos)
{
    const char *name = pick_awake(chaos), *part = draw(chaos, 0, 1) ? "sweep" : "SA";

    if (!name)
        return;
    sim_hang(chaos->sim, name, part, true);
    sim_run_ms(chaos->sim, draw(chaos, 0, 3) ? draw(chaos, 100, 2000) : 13000);
    if (sim_is_running(chaos->sim, name))
        sim_hang(chaos->sim, name, part, false);
}

static void cut_ethernet(Chaos *chaos)
{
    const char *name = pick_member(chaos);
    int way = draw(chaos, 0, 3);

    if (way < 2)
        sim_isolate(chaos->sim, way ? name : NULL);
    else
        sim_cut(chaos->sim, name, way == 2 ? NULL : sim_name(chaos->sim, draw_below(chaos, chaos->members)));
}

static void heal_ethernet(Chaos *chaos)
{
    sim_heal_ethernet(chaos->sim);
}

static void pull(Chaos *chaos, FabPort *port)
{
    if (!fab_port_peer(port))
        return;
    sim_note(chaos->sim, "the cable from %s[%u] to %s is pulled", fab_node_name(fab_port_node(port)),
             fab_port_number(port), fab_node_name(fab_port_node(fab_port_peer(port))));
    fab_unlink(port);
    g_ptr_array_add(chaos->pulled, port);
    chaos->pulled_ms = sim_now_ms(chaos->sim);
    sim_fabric_changed(chaos->sim);
}

static void pull_cable(Chaos *chaos)
{
    pull(chaos, chaos->cables->pdata[draw_below(chaos, chaos->cables->len)]);
}

/* A member's switch becomes a fabric of its own. */
static void split_fabric(Chaos *chaos)
{
    FabPort *socket =
        fab_port_peer(sim_port(chaos->sim, sim_name(chaos->sim, draw_below(chaos, MIN(chaos->members, 2)))));

    for (unsigned number = 1; socket && number <= fab_node_port_count(fab_port_node(socket)); number++) {
        FabPort *port = fab_port(fab_port_node(socket), number), *far = fab_port_peer(port);

        if (far && fab_node_type(fab_port_node(far)) == FAB_SWITCH)
            pull(chaos, port);
    }
}

static void replug_cables(Chaos *chaos)
{
    sim_fabric_changed(chaos->sim); /* Hosts may have joined while they were cut off. */
    sim_note(chaos->sim, "%u cables are put back", chaos->pulled->len);
    if (chaos->pulled->len && sim_now_ms(chaos->sim) - chaos->pulled_ms < SMP_RETRIES_MS)
        sim_note_bounce(chaos->sim);
    for (unsigned i = 0; i < chaos->pulled->len; i++)
        fab_relink(chaos->pulled->pdata[i]);
    g_ptr_array_set_size(chaos->pulled, 0);
    sim_fabric_changed(chaos->sim);
}

static void reboot_switch(Chaos *chaos)
{
    FabNode *node = fab_port_node(chaos->cables->pdata[draw_below(chaos, chaos->cables->len)]);

    sim_reboot_switch(chaos->sim, node, draw(chaos, 1, 1500));
}

static void reset_adapter(Chaos *chaos)
{
    const char *name = pick_member(chaos);
    FabPort *port = sim_port(chaos->sim, name);

    if (!port)
        return;
    sim_note(chaos->sim, "%s's adapter is removed for a while", name);
    fab_node_set_device(fab_port_node(port), FAB_DEVICE_ABSENT);
    sim_fabric_changed(chaos->sim);
    sim_run_ms(chaos->sim, draw(chaos, 10, 3000));
    fab_node_set_device(fab_port_node(port), FAB_DEVICE_PRESENT);
}

static void make_noise(Chaos *chaos)
{
    sim_note(chaos->sim, "MADs are lost, late and duplicated");
    fab_set_noise(sim_fabric(chaos->sim), &(FabNoise){.lose = 5, .late = 1, .duplicate = 1, .late_us = 300 * FAB_MS});
}

static void trouble_disk(Chaos *chaos)
{
    const char *name = pick_member(chaos);
    int way = draw(chaos, 0, 2);

    sim_note(chaos->sim, "%s's disk is %s", name, way == 0 ? "slow" : way == 1 ? "full" : "broken");
    if (way == 0)
        disk_set_sync_us(sim_disk(chaos->sim, name), draw(chaos, 10, 800) * US_PER_MS);
    else
        disk_set_health(sim_disk(chaos->sim, name), way == 1 ? DISK_FULL : DISK_BROKEN);
}

static void drift_clock(Chaos *chaos)
{
    sim_set_clock_rate(chaos->sim, pick_member(chaos), draw(chaos, -20000, 20000));
}

static void join_groups(Chaos *chaos)
{
    for (int count = draw(chaos, 1, 6); count > 0; count--) {
        unsigned host = draw_below(chaos, sim_host_count(chaos->sim)), group = draw_below(chaos, SIM_GROUPS);

        (draw(chaos, 0, 3) ? sim_join : sim_leave)(chaos->sim, host, group);
    }
}

static void change_tenant(Chaos *chaos)
{
    const char *name = pick_awake(chaos);
    unsigned tenant = draw_below(chaos, SIM_TENANTS);

    if (name)
        sim_change_tenant(chaos->sim, name, tenant, (uint64_t)draw(chaos, 0, 0xffff));
}

static void fail_over(Chaos *chaos)
{
    const char *name = pick_awake(chaos);

    if (name)
        sim_command(chaos->sim, name, "failover");
}

static void restart_member(Chaos *chaos)
{
    const char *name = pick_awake(chaos);

    if (!name)
        return;
    sim_command(chaos->sim, name, "restart");
    sim_run_ms(chaos->sim, draw(chaos, 0, draw(chaos, 0, 2) ? 600 : 3000));
    if (draw(chaos, 0, 3))
        revive(chaos, name);
}

/* It has a better or a worse priority, and the right key or a wrong one. */
static void toggle_foreign_manager(Chaos *chaos)
{
    Sim *sim = chaos->sim;
    uint8_t priority = draw(chaos, 0, 1) ? 15 : 3;
    uint64_t key = draw(chaos, 0, 3) ? 1 : 99;

    sim_note(sim, chaos->foreign ? "the foreign manager dies" : "a foreign manager starts");
    if (chaos->foreign)
        g_clear_pointer(&chaos->foreign, fab_foreign_sm_stop);
    else
        chaos->foreign = fab_foreign_sm_start(sim_host(sim, sim_host_count(sim) - 2), priority, key);
}

static void send_sm_info_with_wrong_key(Chaos *chaos)
{
    sim_set_sm_info(chaos->sim, sim_name(chaos->sim, 0), (uint32_t)draw(chaos, 1, 5), FAB_SM_MASTER, 99);
}

static void calm_down(Chaos *chaos)
{
    Sim *sim = chaos->sim;

    g_clear_pointer(&chaos->foreign, fab_foreign_sm_stop);
    sim_heal_ethernet(sim);
    replug_cables(chaos);
    fab_set_noise(sim_fabric(sim), NULL);
    for (unsigned member = 0; member < chaos->members; member++) {
        disk_set_health(sim_disk(sim, sim_name(sim, member)), DISK_WORKING);
        disk_set_sync_us(sim_disk(sim, sim_name(sim, member)), US_PER_MS);
        revive(chaos, sim_name(sim, member));
    }
    sim_run_ms(sim, 6000); /* Members that were told to stop do so. */
    sim_start_all(sim);
    sim_fabric_changed(sim);
    sim_settle(sim);
}

/* Only from calm: a cluster that loses one copy while another member is away may lose what only those two had. */
static void lose_data(Chaos *chaos)
{
    const char *name = pick_member(chaos);
    Disk *disk = sim_disk(chaos->sim, name);
    int way = draw(chaos, 0, 2);

    if (chaos->members < 3 || chaos->has_lost_disk)
        return;
    chaos->has_lost_disk = true;
    calm_down(chaos);
    sim_kill(chaos->sim, name);
    sim_note(chaos->sim, "%s's data is %s", name, way ? "damaged" : "wiped");
    if (way == 0)
        disk_wipe(disk);
    else if (way == 1 || !disk_damage_snapshot(disk))
        disk_damage_log(disk);
    calm_down(chaos);
}

static void corrupt_replica(Chaos *chaos)
{
    if (chaos->members < 3 || chaos->has_lost_disk)
        return;
    chaos->has_lost_disk = true;
    calm_down(chaos);
    if (!sim_failure(chaos->sim))
        sim_corrupt_replica(chaos->sim, pick_member(chaos));
    calm_down(chaos);
}

static void act_rarely(Chaos *chaos)
{
    static void (*const rare[])(Chaos *) = {
        restart_member, restart_member,         restart_member,         split_fabric,
        split_fabric,   toggle_foreign_manager, toggle_foreign_manager, send_sm_info_with_wrong_key,
        corrupt_replica};

    rare[draw_below(chaos, G_N_ELEMENTS(rare))](chaos);
}

static void change_members(Chaos *chaos)
{
    Sim *sim = chaos->sim;
    const char *asked = pick_awake(chaos), *name = sim_name(sim, draw_below(chaos, chaos->members));
    g_autofree char *removal = g_strdup_printf("member_remove %s", name);

    if (!asked)
        return;
    bool is_member = strstr(sim_command(sim, asked, "member_list")->json, name) && !sim_is_spare(sim, name);

    if (!sim_is_running(sim, asked))
        return;
    if (is_member) {
        sim_command(sim, asked, removal);
    } else if (!sim_is_running(sim, name) && sim_add_member(sim, asked, name) == 0) {
        sim_make_spare(sim, name);
        sim_heal_ethernet(sim); /* One that never reaches the cluster is a founder, and may act as one. */
        sim_start_newcomer(sim, name);
    }
}

static const struct {
    void (*act)(Chaos *chaos);
    int weight;
} acts[] = {
    {end_member, 12},   {revive_member, 14}, {lose_all_power, 1}, {freeze_member, 6}, {hang_part, 1},
    {cut_ethernet, 6},  {heal_ethernet, 6},  {pull_cable, 8},     {replug_cables, 6}, {reboot_switch, 2},
    {reset_adapter, 1}, {make_noise, 2},     {trouble_disk, 3},   {drift_clock, 1},   {lose_data, 1},
    {join_groups, 16},  {change_tenant, 10}, {fail_over, 3},
};

static void act(Chaos *chaos)
{
    int total = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(acts); i++)
        total += acts[i].weight;
    size_t chosen = 0;

    for (int lot = draw(chaos, 0, total - 1); lot >= acts[chosen].weight; chosen++)
        lot -= acts[chosen].weight;
    acts[chosen].act(chaos);
}

/* The next fault comes at once, or in the middle of what the last one set off, or after it. */
static void pause_between(Chaos *chaos)
{
    int way = draw(chaos, 0, 3);

    if (way == 0)
        sim_run_sets(chaos->sim, (uint64_t)draw(chaos, 1, 30), 2000);
    else
        sim_run_ms(chaos->sim, draw(chaos, 0, way == 1 ? 10 : way == 2 ? 1000 : 4000));
}

static SimSetup draw_setup(uint32_t seed)
{
    static const char *const shapes[] = {"ft2 4", "ft2 4", "ft2 4", "ft3 4 2", "random 5 4", "torus 3"};
    static const unsigned sizes[] = {3, 3, 3, 3, 5, 3, 1};
    SimSetup setup = {.seed = seed,
                      .shape = shapes[seed % G_N_ELEMENTS(shapes)],
                      .members = sizes[seed % G_N_ELEMENTS(sizes)],
                      .snapshot_entries = seed % 5 < 3 ? 16 : 0};

    setup.last_is_witness = setup.members == 3 && seed % 11 == 0;
    return setup;
}

/* A quarter of the events are `special`, if there is one. */
static Sim *run(SimSetup setup, void (*special)(Chaos *chaos))
{
    g_autoptr(GPtrArray) cables = g_ptr_array_new(), pulled = g_ptr_array_new();
    Chaos chaos = {sim_new(&setup), setup.members, cables, pulled, NULL, 0, .has_lost_disk = setup.founders != 0};
    Fab *fab = sim_fabric(chaos.sim);

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        FabNode *node = fab_node_at(fab, i);

        for (unsigned number = 1; fab_node_type(node) == FAB_SWITCH && number <= fab_node_port_count(node); number++)
            g_ptr_array_add(cables, fab_port(node, number));
    }
    sim_start_all(chaos.sim);
    if (draw(&chaos, 0, 3))
        sim_await_master(chaos.sim, NULL, 5000);
    else
        sim_run_sets(chaos.sim, (uint64_t)draw(&chaos, 1, 150), 5000);
    for (int count = draw(&chaos, 5, 25); count > 0 && !sim_failure(chaos.sim); count--) {
        (special && !draw(&chaos, 0, 3) ? special : act)(&chaos);
        pause_between(&chaos);
    }
    if (!sim_failure(chaos.sim))
        calm_down(&chaos);
    return chaos.sim;
}

Sim *chaos_run(uint32_t seed)
{
    return run(draw_setup(seed), NULL);
}

Sim *chaos_run_wide(uint32_t seed)
{
    return run(draw_setup(seed), act_rarely);
}

static void change_members_twice(Chaos *chaos)
{
    change_members(chaos);
    pause_between(chaos);
    change_members(chaos);
}

Sim *chaos_run_members(uint32_t seed)
{
    SimSetup setup = draw_setup(seed);

    setup.founders = MIN(setup.members, 3);
    setup.members = 5;
    return run(setup, change_members_twice);
}
