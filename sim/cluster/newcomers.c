/* What an operator does to bring a spare host into the cluster. */
#include "cluster/state.h"

enum { RESEAT_MS = 1000, POLL_MS = 10 };

int sim_add_member(Sim *sim, const char *asked, const char *name)
{
    g_autofree char *line = g_strdup_printf("member_add %s=127.0.0.1:%u", name, process_find(sim, name)->index + 1);

    return (int)sim_command(sim, asked, line)->exit_status;
}

void sim_start_newcomer(Sim *sim, const char *name)
{
    const Process *process = process_find(sim, name);

    if (!process->member && !process->is_restarting)
        sim_start(sim, name);
    for (int waited_ms = 0; waited_ms < RESEAT_MS && !process->is_restarting; waited_ms += POLL_MS)
        sim_run_ms(sim, POLL_MS);
    if (process->is_restarting)
        sim_start(sim, name);
}

bool sim_is_spare(Sim *sim, const char *name)
{
    return process_find(sim, name)->is_spare;
}

void sim_make_spare(Sim *sim, const char *name)
{
    Process *process = process_find(sim, name);

    process_end(process, true);
    disk_wipe(process->disk);
    process->is_spare = true;
    sim_list_only(sim, name, sim->setup.members);
}

void sim_list_only(Sim *sim, const char *name, unsigned count)
{
    Process *process = process_find(sim, name);
    g_autoptr(Options) options = sim_parse_options(sim, process->index, count);

    process->options->cluster = options->cluster;
}

bool sim_is_recorded_port(Sim *sim, const char *asked, uint64_t guid)
{
    const Pb__Mastership *record = role_record(process_find(sim, asked)->member->role);

    for (size_t i = 0; i < record->n_members; i++)
        if (record->members[i]->port_guid == guid)
            return true;
    return false;
}
