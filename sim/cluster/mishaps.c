#include "cluster/mishaps.h"

#include "cluster/greed.h"
#include "cluster/site.h"
#include "cluster/stranger.h"

enum { SMP_RETRIES_MS = 800 };

struct Mishaps {
    Sim *sim;
    unsigned members;
    GPtrArray *cables; /* One end of each. */
    GPtrArray *pulled;
    int64_t pulled_ms;
    bool has_lost_disk; /* One member's data may be lost at a time. */
};

static int draw(const Mishaps *mishaps, int least, int most)
{
    return sim_random(mishaps->sim, least, most);
}

static unsigned draw_below(const Mishaps *mishaps, unsigned limit)
{
    return (unsigned)draw(mishaps, 0, (int)limit - 1);
}

/* Mostly the master, since that is where the faults matter. */
static const char *pick_member(const Mishaps *mishaps)
{
    const char *master = sim_master(mishaps->sim);

    return master && draw(mishaps, 0, 2) ? master : sim_name(mishaps->sim, draw_below(mishaps, mishaps->members));
}

static const char *pick_awake(const Mishaps *mishaps)
{
    const char *name = pick_member(mishaps);

    return sim_is_running(mishaps->sim, name) && !sim_is_frozen(mishaps->sim, name) ? name : NULL;
}

static void end_member(Mishaps *mishaps)
{
    static void (*const ways[])(Sim *, const char *) = {sim_kill, sim_kill, sim_terminate, sim_power_off};
    const char *name = pick_member(mishaps);

    if (sim_is_running(mishaps->sim, name))
        ways[draw_below(mishaps, G_N_ELEMENTS(ways))](mishaps->sim, name);
}

static void revive(Mishaps *mishaps, const char *name)
{
    if (sim_is_spare(mishaps->sim, name))
        return;
    if (!sim_is_running(mishaps->sim, name))
        sim_start(mishaps->sim, name);
    else if (sim_is_frozen(mishaps->sim, name))
        sim_thaw(mishaps->sim, name);
}

static void lose_all_power(Mishaps *mishaps)
{
    for (unsigned member = 0; member < mishaps->members; member++)
        sim_power_off(mishaps->sim, sim_name(mishaps->sim, member));
    sim_run_ms(mishaps->sim, draw(mishaps, 0, 500));
    for (unsigned member = 0; member < mishaps->members; member++)
        if (draw(mishaps, 0, 3))
            revive(mishaps, sim_name(mishaps->sim, member));
}

static void revive_member(Mishaps *mishaps)
{
    for (unsigned member = 0; member < mishaps->members; member++)
        if (draw(mishaps, 0, 1))
            revive(mishaps, sim_name(mishaps->sim, member));
}

static void freeze_member(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps);

    if (!name)
        return;
    sim_freeze(mishaps->sim, name);
    if (draw(mishaps, 0, 1)) {
        sim_run_ms(mishaps->sim, draw(mishaps, 100, 2500));
        sim_thaw(mishaps->sim, name);
    }
}

static void hang_part(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps), *part = draw(mishaps, 0, 1) ? "sweep" : "SA";

    if (!name)
        return;
    sim_hang(mishaps->sim, name, part, true);
    sim_run_ms(mishaps->sim, draw(mishaps, 0, 3) ? draw(mishaps, 100, 2000) : 13000);
    if (sim_is_running(mishaps->sim, name))
        sim_hang(mishaps->sim, name, part, false);
}

static void cut_ethernet(Mishaps *mishaps)
{
    const char *name = pick_member(mishaps);
    int way = draw(mishaps, 0, 3);

    if (way < 2)
        sim_isolate(mishaps->sim, way ? name : NULL);
    else
        sim_cut(mishaps->sim, name, way == 2 ? NULL : sim_name(mishaps->sim, draw_below(mishaps, mishaps->members)));
}

static void heal_ethernet(Mishaps *mishaps)
{
    sim_heal_ethernet(mishaps->sim);
}

static void pull(Mishaps *mishaps, FabPort *port)
{
    if (!fab_port_peer(port))
        return;
    sim_note(mishaps->sim, "the cable from %s[%u] to %s is pulled", fab_node_name(fab_port_node(port)),
             fab_port_number(port), fab_node_name(fab_port_node(fab_port_peer(port))));
    fab_unlink(port);
    g_ptr_array_add(mishaps->pulled, port);
    mishaps->pulled_ms = sim_now_ms(mishaps->sim);
    sim_fabric_changed(mishaps->sim);
}

static void pull_cable(Mishaps *mishaps)
{
    pull(mishaps, mishaps->cables->pdata[draw_below(mishaps, mishaps->cables->len)]);
}

static FabNode *switch_behind(FabNode *node, unsigned number)
{
    FabPort *far = fab_port_peer(fab_port(node, number));

    return far && fab_node_type(fab_port_node(far)) == FAB_SWITCH ? fab_port_node(far) : NULL;
}

static bool has_trunk_out_of(FabNode *node, GPtrArray *region)
{
    for (unsigned number = 1; number <= fab_node_port_count(node); number++)
        if (switch_behind(node, number) && !g_ptr_array_find(region, switch_behind(node, number), NULL))
            return true;
    return false;
}

/* A leaf's pod is the switches next to it, and whatever hangs from those alone. */
static void add_pod(const Mishaps *mishaps, FabNode *leaf, GPtrArray *region)
{
    for (unsigned number = 1; number <= fab_node_port_count(leaf); number++)
        if (switch_behind(leaf, number))
            g_ptr_array_add(region, switch_behind(leaf, number));
    for (unsigned host = 0; host < sim_host_count(mishaps->sim); host++) {
        FabPort *socket = fab_port_peer(sim_host(mishaps->sim, host));

        if (socket && !has_trunk_out_of(fab_port_node(socket), region))
            g_ptr_array_add(region, fab_port_node(socket));
    }
}

/* The hosts there keep their own links, and see nothing. */
static void cut_off(Mishaps *mishaps, FabPort *host, bool with_pod)
{
    g_autoptr(GPtrArray) region = g_ptr_array_new();

    if (!fab_port_peer(host))
        return;
    g_ptr_array_add(region, fab_port_node(fab_port_peer(host)));
    if (with_pod)
        add_pod(mishaps, region->pdata[0], region);
    for (unsigned i = 0; i < region->len; i++) {
        FabNode *node = region->pdata[i];

        for (unsigned number = 1; number <= fab_node_port_count(node); number++)
            if (switch_behind(node, number) && !g_ptr_array_find(region, switch_behind(node, number), NULL))
                pull(mishaps, fab_port(node, number));
    }
}

/* A member's switch becomes a fabric of its own. */
static void split_fabric(Mishaps *mishaps)
{
    cut_off(mishaps, sim_port(mishaps->sim, sim_name(mishaps->sim, draw_below(mishaps, MIN(mishaps->members, 2)))),
            false);
}

static void replug_cables(Mishaps *mishaps)
{
    sim_fabric_changed(mishaps->sim); /* Hosts may have joined while they were cut off. */
    sim_note(mishaps->sim, "%u cables are put back", mishaps->pulled->len);
    if (mishaps->pulled->len && sim_now_ms(mishaps->sim) - mishaps->pulled_ms < SMP_RETRIES_MS)
        sim_note_bounce(mishaps->sim);
    for (unsigned i = 0; i < mishaps->pulled->len; i++)
        fab_relink(mishaps->pulled->pdata[i]);
    g_ptr_array_set_size(mishaps->pulled, 0);
    sim_fabric_changed(mishaps->sim);
}

static void cut_off_hosts(Mishaps *mishaps)
{
    FabPort *host = sim_host(mishaps->sim, draw_below(mishaps, sim_host_count(mishaps->sim)));

    cut_off(mishaps, host, !draw(mishaps, 0, 2));
    if (draw(mishaps, 0, 1)) {
        sim_run_ms(mishaps->sim, draw(mishaps, 1, 3000));
        replug_cables(mishaps);
    }
}

static void reboot_host(Mishaps *mishaps)
{
    site_reboot_host(mishaps->sim);
}

static void lose_site_power(Mishaps *mishaps)
{
    site_lose_power(mishaps->sim);
}

static void reboot_switch(Mishaps *mishaps)
{
    FabNode *node = fab_port_node(mishaps->cables->pdata[draw_below(mishaps, mishaps->cables->len)]);

    sim_reboot_switch(mishaps->sim, node, draw(mishaps, 1, 1500));
}

static void reset_adapter(Mishaps *mishaps)
{
    const char *name = pick_member(mishaps);
    FabPort *port = sim_port(mishaps->sim, name);

    if (!port)
        return;
    sim_note(mishaps->sim, "%s's adapter is removed for a while", name);
    fab_node_set_device(fab_port_node(port), FAB_DEVICE_ABSENT);
    sim_fabric_changed(mishaps->sim);
    sim_run_ms(mishaps->sim, draw(mishaps, 10, 3000));
    fab_node_set_device(fab_port_node(port), FAB_DEVICE_PRESENT);
}

static void make_noise(Mishaps *mishaps)
{
    sim_note(mishaps->sim, "MADs are lost, late and duplicated");
    fab_set_noise(sim_fabric(mishaps->sim), &(FabNoise){.lose = 5, .late = 1, .duplicate = 1, .late_us = 300 * FAB_MS});
}

static void trouble_disk(Mishaps *mishaps)
{
    static const char *const troubles[] = {
        [DISK_WORKING] = "slow", [DISK_STALLED] = "stalled", [DISK_FULL] = "full", [DISK_BROKEN] = "broken"};
    const char *name = pick_member(mishaps);
    DiskHealth health = (DiskHealth)draw(mishaps, DISK_WORKING, DISK_BROKEN);

    sim_note(mishaps->sim, "%s's disk is %s", name, troubles[health]);
    if (health == DISK_WORKING)
        disk_set_sync_us(sim_disk(mishaps->sim, name), draw(mishaps, 10, 800) * US_PER_MS);
    else
        disk_set_health(sim_disk(mishaps->sim, name), health);
}

static void drift_clock(Mishaps *mishaps)
{
    sim_set_clock_rate(mishaps->sim, pick_member(mishaps), draw(mishaps, -20000, 20000));
}

static void join_groups(Mishaps *mishaps)
{
    for (int count = draw(mishaps, 1, 6); count > 0; count--) {
        unsigned host = draw_below(mishaps, sim_host_count(mishaps->sim)), group = draw_below(mishaps, SIM_GROUPS);

        (draw(mishaps, 0, 3) ? sim_join : sim_leave)(mishaps->sim, host, group);
    }
}

static void change_tenant(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps);
    unsigned tenant = draw_below(mishaps, SIM_TENANTS);

    if (name)
        sim_change_tenant(mishaps->sim, name, tenant, (uint64_t)draw(mishaps, 0, 0xffff));
}

static void change_parameter(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps);

    if (name)
        site_change_parameter(mishaps->sim, name);
}

static void move_index0(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps);

    if (name)
        site_move_index0(mishaps->sim, name);
}

static void fail_over(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps);

    if (name)
        sim_command(mishaps->sim, name, "failover");
}

static void restart_member(Mishaps *mishaps)
{
    const char *name = pick_awake(mishaps);

    if (!name)
        return;
    sim_command(mishaps->sim, name, "restart");
    sim_run_ms(mishaps->sim, draw(mishaps, 0, draw(mishaps, 0, 2) ? 600 : 3000));
    if (draw(mishaps, 0, 3))
        revive(mishaps, name);
}

void mishaps_start_stranger(Mishaps *mishaps)
{
    Stranger stranger = stranger_draw(mishaps->sim);

    stranger_stop(mishaps->sim);
    stranger_start(mishaps->sim, &stranger);
}

static void toggle_stranger(Mishaps *mishaps)
{
    if (stranger_state(mishaps->sim) == FAB_SM_NOT_ACTIVE) {
        mishaps_start_stranger(mishaps);
        return;
    }
    stranger_ask_sa_for_keys(mishaps->sim);
    if (draw(mishaps, 0, 1))
        stranger_stop(mishaps->sim);
}

static void send_sm_info_with_wrong_key(Mishaps *mishaps)
{
    sim_set_sm_info(mishaps->sim, sim_name(mishaps->sim, 0), (uint32_t)draw(mishaps, 1, 5), FAB_SM_MASTER, 99);
}

void mishaps_calm_down(Mishaps *mishaps)
{
    Sim *sim = mishaps->sim;

    if (!stranger_must_be_overcome(sim))
        stranger_stop(sim);
    sim_heal_ethernet(sim);
    replug_cables(mishaps);
    fab_set_noise(sim_fabric(sim), NULL);
    for (unsigned member = 0; member < mishaps->members; member++) {
        disk_set_health(sim_disk(sim, sim_name(sim, member)), DISK_WORKING);
        disk_set_sync_us(sim_disk(sim, sim_name(sim, member)), US_PER_MS);
        revive(mishaps, sim_name(sim, member));
    }
    sim_run_ms(sim, 6000); /* Members that were told to stop do so. */
    sim_start_all(sim);
    sim_fabric_changed(sim);
    sim_settle(sim);
}

/* Only from calm: a cluster that loses one copy while another member is away may lose what only those two had. */
static void lose_data(Mishaps *mishaps)
{
    const char *name = pick_member(mishaps);
    Disk *disk = sim_disk(mishaps->sim, name);
    int way = draw(mishaps, 0, 2);

    if (mishaps->members < 3 || mishaps->has_lost_disk)
        return;
    mishaps->has_lost_disk = true;
    mishaps_calm_down(mishaps);
    sim_kill(mishaps->sim, name);
    sim_note(mishaps->sim, "%s's data is %s", name, way ? "damaged" : "wiped");
    if (way == 0)
        disk_wipe(disk);
    else if (way == 1 || !disk_damage_snapshot(disk))
        disk_damage_log(disk);
    mishaps_calm_down(mishaps);
}

/* Files that a site has long stopped keeping up: they open the fabric, or give out keys that the policy does not. */
static void let_files_differ(Mishaps *mishaps, const char *name)
{
    static const char *const files[] = {NULL, "Default=0x7fff, ipoib : ALL=limited, SELF=full ;",
                                        "Default=0x7fff, ipoib : ALL=full ; t0=0x10 : ALL=full ; x=0x77 : ALL ;"};

    sim_set_files(mishaps->sim, name, files[draw_below(mishaps, G_N_ELEMENTS(files))]);
}

/* From calm, as lose_data(). False if the story has had its loss. */
static bool prepare_for_loss(Mishaps *mishaps)
{
    if (mishaps->members < 3 || mishaps->has_lost_disk)
        return false;
    mishaps->has_lost_disk = true;
    mishaps_calm_down(mishaps);
    return !sim_failure(mishaps->sim);
}

static void kill_all(Mishaps *mishaps)
{
    for (unsigned member = 0; member < mishaps->members; member++)
        if (sim_is_running(mishaps->sim, sim_name(mishaps->sim, member)))
            sim_kill(mishaps->sim, sim_name(mishaps->sim, member));
}

static void leave_fabric_to_stranger(Mishaps *mishaps)
{
    kill_all(mishaps);
    mishaps_start_stranger(mishaps);
    sim_run_ms(mishaps->sim, draw(mishaps, 1, 3000));
    revive_member(mishaps);
    sim_run_ms(mishaps->sim, draw(mishaps, 0, 8000));
}

/* The faults leave the policy and the hosts alone: what else the greedy host's own partition asks for may be refused.
 */
void mishaps_let_host_be_greedy(Mishaps *mishaps)
{
    static void (*const faults[])(Mishaps *) = {fail_over, freeze_member, cut_ethernet, kill_all, restart_member};
    Sim *sim = mishaps->sim;
    Greed greed = greed_draw(sim);

    mishaps_calm_down(mishaps);
    if (sim_failure(sim) || !greed_seat_hosts(sim, &greed))
        return;
    sim_settle(sim);
    greed_begin_taking(sim, &greed, draw_below(mishaps, 1000));
    sim_run_ms(sim, draw(mishaps, 0, 10));
    faults[draw_below(mishaps, G_N_ELEMENTS(faults))](mishaps);
    greed_begin_taking(sim, &greed, draw_below(mishaps, 300));
    sim_run_ms(sim, draw(mishaps, 0, 3000));
    mishaps_calm_down(mishaps);
    greed_take(sim, &greed);
    greed_check(sim, &greed);
    sim_settle(sim);
    greed_end(sim, &greed);
}

/* It is master for a while, hosts come up under it, and then some of the others return before the rest. */
static void start_alone(Mishaps *mishaps, const char *name)
{
    let_files_differ(mishaps, name);
    sim_start(mishaps->sim, name);
    sim_run_ms(mishaps->sim, draw(mishaps, 4000, 9000));
    reboot_host(mishaps);
    sim_run_ms(mishaps->sim, draw(mishaps, 0, 3000));
    revive_member(mishaps);
    sim_run_ms(mishaps->sim, draw(mishaps, 0, 8000));
    mishaps_calm_down(mishaps);
}

static void leave_wiped_member_alone(Mishaps *mishaps)
{
    const char *name = pick_member(mishaps);

    if (!prepare_for_loss(mishaps))
        return;
    site_limit_default(mishaps->sim, name);
    sim_await_tenants(mishaps->sim);
    mishaps_calm_down(mishaps);
    kill_all(mishaps);
    sim_note(mishaps->sim, "%s's data is wiped", name);
    disk_wipe(sim_disk(mishaps->sim, name));
    start_alone(mishaps, name);
}

/* The copy is from after the first tenant. One from before would still trust its policy. */
static void put_back_old_folder(Mishaps *mishaps)
{
    Sim *sim = mishaps->sim;
    const char *name = pick_member(mishaps);

    if (!prepare_for_loss(mishaps))
        return;
    for (int round = 0; round < 2; round++) {
        sim_await_tenants(sim);
        sim_change_tenant(sim, name, 0, (uint64_t)draw(mishaps, 1, 0xffff));
        if (sim_await_tenants(sim) != 0)
            return;
        mishaps_calm_down(mishaps);
        kill_all(mishaps);
        if (round == 0) {
            disk_copy(sim_spare_disk(sim), sim_disk(sim, name));
            mishaps_calm_down(mishaps);
        }
    }
    sim_note(sim, "%s's data folder is put back from an old copy", name);
    disk_copy(sim_disk(sim, name), sim_spare_disk(sim));
    start_alone(mishaps, name);
}

/* A host that missed a change of the key, or was installed anew with another, comes up beside the serving cluster. */
static void start_with_wrong_key(Mishaps *mishaps)
{
    Sim *sim = mishaps->sim;
    const char *name = pick_member(mishaps);

    if (!prepare_for_loss(mishaps) || !sim_port(sim, name))
        return;
    sim_kill(sim, name);
    sim_await_master(sim, NULL, 15000);
    if (draw(mishaps, 0, 1)) {
        sim_note(sim, "%s's data is wiped", name);
        disk_wipe(sim_disk(sim, name));
    }
    let_files_differ(mishaps, name);
    sim_set_wrong_key(sim, name, true);

    uint64_t sets = sim_sets_sent(sim, name);

    sim_start(sim, name);
    sim_run_ms(sim, draw(mishaps, 1000, 15000));
    if (sim_sets_sent(sim, name) != sets)
        sim_fail(sim, "%s takes the fabric with a wrong key", name);
    sim_kill(sim, name);
    sim_set_wrong_key(sim, name, false);
    mishaps_calm_down(mishaps);
}

/* In half the cases only a bare majority is up, which must settle it by itself. */
static void corrupt_replica(Mishaps *mishaps)
{
    Sim *sim = mishaps->sim;

    if (!prepare_for_loss(mishaps))
        return;
    const char *name = pick_member(mishaps);

    for (unsigned absent = draw(mishaps, 0, 1) ? mishaps->members / 2 : 0; absent > 0;) {
        const char *other = sim_name(sim, draw_below(mishaps, mishaps->members));

        if (!g_str_equal(other, name) && sim_is_running(sim, other)) {
            sim_kill(sim, other);
            absent--;
        }
    }
    sim_run_ms(sim, draw(mishaps, 0, 3000));
    sim_corrupt_replica(sim, name, draw_below(mishaps, CORRUPTIONS));
    sim_settle(sim);
    mishaps_calm_down(mishaps);
}

void mishaps_strike_rarely(Mishaps *mishaps)
{
    static void (*const rare[])(Mishaps *) = {
        restart_member, restart_member,  restart_member,  split_fabric,
        split_fabric,   toggle_stranger, toggle_stranger, send_sm_info_with_wrong_key,
        corrupt_replica};

    rare[draw_below(mishaps, G_N_ELEMENTS(rare))](mishaps);
}

void mishaps_change_members(Mishaps *mishaps)
{
    Sim *sim = mishaps->sim;
    const char *asked = pick_awake(mishaps), *name = sim_name(sim, draw_below(mishaps, mishaps->members));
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
    void (*act)(Mishaps *mishaps);
    int weight;
} acts[] = {
    {end_member, 12},         {revive_member, 14},
    {lose_all_power, 1},      {freeze_member, 6},
    {hang_part, 1},           {cut_ethernet, 6},
    {heal_ethernet, 6},       {pull_cable, 8},
    {replug_cables, 6},       {reboot_switch, 2},
    {reset_adapter, 1},       {make_noise, 2},
    {trouble_disk, 3},        {drift_clock, 1},
    {lose_data, 1},           {join_groups, 16},
    {change_tenant, 10},      {fail_over, 3},
    {cut_off_hosts, 4},       {change_parameter, 12},
    {move_index0, 6},         {reboot_host, 2},
    {lose_site_power, 2},     {leave_wiped_member_alone, 2},
    {put_back_old_folder, 1}, {start_with_wrong_key, 1},
    {toggle_stranger, 4},     {leave_fabric_to_stranger, 1},
};

void mishaps_strike(Mishaps *mishaps)
{
    int total = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(acts); i++)
        total += acts[i].weight;
    size_t chosen = 0;

    for (int lot = draw(mishaps, 0, total - 1); lot >= acts[chosen].weight; chosen++)
        lot -= acts[chosen].weight;
    acts[chosen].act(mishaps);
}

Mishaps *mishaps_new(Sim *sim, const SimSetup *setup)
{
    Mishaps *mishaps = g_new(Mishaps, 1);
    Fab *fab = sim_fabric(sim);

    *mishaps =
        (Mishaps){sim, setup->members, g_ptr_array_new(), g_ptr_array_new(), .has_lost_disk = setup->founders != 0};
    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        FabNode *node = fab_node_at(fab, i);

        for (unsigned number = 1; fab_node_type(node) == FAB_SWITCH && number <= fab_node_port_count(node); number++)
            g_ptr_array_add(mishaps->cables, fab_port(node, number));
    }
    return mishaps;
}

void mishaps_free(Mishaps *mishaps)
{
    g_ptr_array_unref(mishaps->cables);
    g_ptr_array_unref(mishaps->pulled);
    g_free(mishaps);
}
