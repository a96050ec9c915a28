/* Queue pairs and hosts' configurations name a P_Key by its index, so a key keeps its index as a port keeps its LID.
 * Only a change of policy may move it: one that takes the key away, or that gives index 0 to another. */
#include "cluster/state.h"

static bool is_binding(const Sim *sim, unsigned host, unsigned number)
{
    unsigned first = tenants_for_index0(&g_array_index(sim->policies, Tenants, 0), host);

    for (unsigned i = 0; i < sim->policies->len; i++) {
        const Tenants *policy = &g_array_index(sim->policies, Tenants, i);
        unsigned claimants = tenants_for_index0(policy, host);

        if (!tenants_key(policy, host, number) || (claimants != first && (claimants | first) >> number & 1))
            return false;
    }
    return true;
}

void indexes_follow_policy(Sim *sim)
{
    for (unsigned host = 0; host < sim->hosts->len; host++)
        for (unsigned number = 0; number < SIM_PARTITIONS; number++)
            if (!is_binding(sim, host, number))
                sim->places[host][number].is_known = false;
}

static uint64_t log_position(const Process *process)
{
    const DbView *view = journal_committed(process->member->journal);

    return view->epoch << 32 | view->sequence;
}

/* A table that is being rewritten for the newest policy has no lasting places yet. */
static bool has_its_index0(const Sim *sim, unsigned host)
{
    unsigned claimants = tenants_for_index0(&g_array_index(sim->policies, Tenants, 0), host);

    for (unsigned number = 0; number < SIM_PARTITIONS; number++)
        if (claimants >> number & 1 && sim_key_index(sim, host, number) == 0)
            return true;
    return false;
}

void indexes_check(Sim *sim, const Process *master, unsigned host)
{
    if (!master || !master->member)
        return;
    bool has_quorum = !journal_is_holding_over(master->member->journal);

    for (unsigned number = 0; number < SIM_PARTITIONS; number++) {
        KeyPlace *place = &sim->places[host][number];
        int index = sim_key_index(sim, host, number);

        if (index < 0 || (place->is_known && place->index == index))
            continue;
        /* A master with no quorum may have missed the record of the place. */
        if (place->is_known && !sim->may_change_lids && (has_quorum || log_position(master) >= place->log_position))
            sim_fail(sim, "%s's P_Key 0x%04x moves from index %d to %d",
                     fab_node_name(fab_port_node(sim_host(sim, host))), tenant_pkey(number), place->index, index);
        *place = (KeyPlace){has_quorum && is_binding(sim, host, number) && has_its_index0(sim, host), index,
                            log_position(master)};
    }
}
