#include "cluster/site.h"

#include "cluster/state.h"

static bool is_drawn(Sim *sim, int one_in)
{
    return sim_random(sim, 1, one_in) == 1;
}

static uint64_t draw_hosts(Sim *sim)
{
    return (uint64_t)sim_random(sim, 0, UINT16_MAX);
}

void site_vary_hosts(Sim *sim)
{
    for (unsigned host = 0; host < sim->hosts->len; host++) {
        FabHostOptions options = {0};

        options.is_old_kernel = is_drawn(sim, 8);
        options.has_children = is_drawn(sim, 2);
        options.has_ipv6 = is_drawn(sim, 3);
        fab_host_delay_joins(fab_host_start(sim_host(sim, host), &options), is_drawn(sim, 8));
    }
}

void site_vary_firmware(Sim *sim)
{
    static const struct {
        const char *limit;
        bool is_for_switches;
    } quirks[] = {
        {"busy_percent=10", false},    {"lid_ffff=1", false},
        {"needs_reset=1", false},      {"vls=3", false},
        {"activates_itself=1", false}, {"port0_us=250000", true},
        {"refuses_mft_top=1", true},   {"refuses_mft_top=2", true},
        {"hides_port0_state=1", true},
    };

    for (unsigned i = 0; i < fab_node_count(sim->fab); i++) {
        FabNode *node = fab_node_at(sim->fab, i);
        FabLimits limits = fab_node_limits(node);

        for (size_t quirk = 0; quirk < G_N_ELEMENTS(quirks); quirk++)
            if (is_drawn(sim, 6) && (!quirks[quirk].is_for_switches || fab_node_type(node) == FAB_SWITCH))
                fab_limits_assign(&limits, quirks[quirk].limit, NULL);
        fab_node_set_limits(node, &limits, NULL);
    }
}

/* A member's port is a full member of the default partition, whatever the policy says. */
static uint64_t draw_limited(Sim *sim, unsigned number)
{
    uint64_t hosts = is_drawn(sim, 3) ? 0 : draw_hosts(sim);

    for (unsigned host = 0; number == SIM_DEFAULT && host < sim->hosts->len; host++)
        if (process_on(sim, fab_port_node(sim_host(sim, host))))
            hosts &= ~(UINT64_C(1) << host);
    return hosts;
}

void site_change_parameter(Sim *sim, const char *asked)
{
    enum { IPOIB, IPOIB_AGAIN, MTU, RATE, SL, SCOPE, QKEY, TRAFFIC_CLASS, FLOW_LABEL, MGID, LIMITED, PARAMETERS };
    static const uint8_t rates[] = {2, 3, 7, 16}; /* 2.5 to 100 Gb/s. */
    unsigned number = is_drawn(sim, 2) ? SIM_DEFAULT : (unsigned)sim_random(sim, 0, SIM_TENANTS - 1);
    SimPartition partition = sim_partition(sim, number);
    int parameter = sim_random(sim, 0, PARAMETERS - 1);

    if (!partition.hosts) {
        partition.hosts = draw_hosts(sim);
        partition.has_ipoib = true;
    } else if (parameter == IPOIB || parameter == IPOIB_AGAIN) {
        partition.has_ipoib = !partition.has_ipoib;
    } else if (parameter == MTU) {
        partition.mtu = (uint8_t)sim_random(sim, 3, 5);
    } else if (parameter == RATE) {
        partition.rate = rates[sim_random(sim, 0, G_N_ELEMENTS(rates) - 1)];
    } else if (parameter == SL) {
        partition.sl = (uint8_t)sim_random(sim, 0, 3);
    } else if (parameter == SCOPE) {
        partition.scope = partition.scope == 2 ? 5 : 2;
    } else if (parameter == QKEY) {
        partition.qkey = (uint32_t)sim_random(sim, 1, 0xfff);
    } else if (parameter == TRAFFIC_CLASS) {
        partition.traffic_class = (uint8_t)sim_random(sim, 0, 3);
    } else if (parameter == FLOW_LABEL) {
        partition.flow_label = (uint32_t)sim_random(sim, 0, 3);
    } else if (parameter == MGID) {
        partition.names_all_hosts_group = !partition.names_all_hosts_group;
    } else {
        partition.limited = draw_limited(sim, number);
    }
    sim_change_partition(sim, asked, number, &partition);
}

void site_move_index0(Sim *sim, const char *asked)
{
    unsigned tenant = (unsigned)sim_random(sim, 0, 1);
    SimPartition partition = sim_partition(sim, tenant);

    partition.has_ipoib |= !partition.hosts;
    if (partition.wants_index0 && is_drawn(sim, 4)) {
        partition.wants_index0 = false;
    } else {
        partition.hosts = is_drawn(sim, 5) ? 0 : draw_hosts(sim);
        partition.wants_index0 = true;
    }
    sim_change_partition(sim, asked, tenant, &partition);
}

void site_reboot_host(Sim *sim)
{
    FabNode *node = fab_port_node(sim_host(sim, (unsigned)sim_random(sim, 0, (int)sim->hosts->len - 1)));

    if (process_on(sim, node))
        return;
    sim_switch_off(sim, node);
    sim_run_ms(sim, sim_random(sim, 1, 1500));
    sim_switch_on(sim, node);
}

/* Switches and hosts mostly come up before any member, and now and then long after one. */
void site_lose_power(Sim *sim)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    bool are_members_last = is_drawn(sim, 2);

    for (unsigned member = 0; member < sim->setup.members; member++)
        sim_power_off(sim, sim_name(sim, member));
    for (unsigned i = 0; i < fab_node_count(sim->fab); i++) {
        FabNode *node = fab_node_at(sim->fab, i);

        if (!process_on(sim, node)) {
            sim_switch_off(sim, node);
            g_ptr_array_add(waiting, node);
        }
    }
    sim_run_ms(sim, sim_random(sim, 1, 1000));
    while (waiting->len || !is_drawn(sim, 4)) {
        const Process *process = &sim->processes[sim_random(sim, 0, (int)sim->setup.members - 1)];

        if (waiting->len && (are_members_last || !is_drawn(sim, 6))) {
            sim_switch_on(sim, g_ptr_array_steal_index(waiting, (unsigned)sim_random(sim, 0, (int)waiting->len - 1)));
            sim_run_ms(sim, sim_random(sim, 0, is_drawn(sim, 8) ? 1000 : 20));
        } else if (!process->member && !process->is_spare) {
            sim_start(sim, process->name);
            sim_run_ms(sim, sim_random(sim, 0, is_drawn(sim, 2) ? 7000 : 500));
        }
    }
}

void site_limit_default(Sim *sim, const char *name)
{
    SimPartition partition = sim_partition(sim, SIM_DEFAULT);

    partition.limited = draw_limited(sim, SIM_DEFAULT);
    sim_change_partition(sim, name, SIM_DEFAULT, &partition);
}
