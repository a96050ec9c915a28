#include "cluster/state.h"

enum { TOP_PRIORITY = 14, POLL_MS = 5, SETTLE_POLL_MS = 100, SETTLE_MS = 45000 };

Options *sim_parse_options(const Sim *sim, unsigned index, unsigned listed)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = NULL;

    g_string_printf(line, "qsmd -F /dev/null -p %u --name sm%u %s", TOP_PRIORITY - 2 * index, index + 1,
                    sim->setup.flags ? sim->setup.flags : "");
    if (sim->setup.members > 1 && !sim->setup.are_apart)
        g_string_append_printf(line, " --key-file unused --cluster sm%u=127.0.0.1:%u", index + 1, index + 1);
    for (unsigned member = 0; member < listed && !sim->setup.are_apart; member++)
        if (member != index)
            g_string_append_printf(line, ",sm%u=127.0.0.1:%u", member + 1, member + 1);
    Options *options = g_shell_parse_argv(line->str, NULL, &words, &error) ? options_parse(words, &error) : NULL;

    if (!options)
        g_error("%s", error->message);
    options->fabric.no_clients_rereg = sim->setup.no_clients_rereg;
    options->fabric.is_m_key_auto = sim->setup.has_auto_m_key;
    options->fabric.is_sm_key_auto = sim->setup.has_auto_sm_key;
    return options;
}

static void add_process(Sim *sim, unsigned index)
{
    static const char *const spare_hosts[] = {"h1", "h2", "h3", "h5", "h6", "h7"};
    Process *process = &sim->processes[index];

    process->sim = sim;
    process->index = index;
    process->options = sim_parse_options(sim, index, sim->setup.founders);
    process->name = process->options->member_name;
    process->is_spare = index >= sim->setup.founders;
    process->disk = disk_new(sim->agenda);
    process->clock_us = (int64_t)agenda_random(sim->agenda, 1000, 1000000) * US_PER_MS + 37 * index;
    if (!sim->setup.last_is_witness || index + 1 < sim->setup.members)
        process->port = fab_end_port(sim->fab, index < 3 ? process->name : spare_hosts[index - 3]);
    adapter_init(process);
}

Sim *sim_new(const SimSetup *setup)
{
    Sim *sim = g_new0(Sim, 1);
    g_autoptr(GError) error = NULL;

    sim->setup = *setup;
    sim->setup.members = setup->members ? setup->members : 3;
    sim->setup.founders = setup->founders ? setup->founders : sim->setup.members;
    sim->agenda = agenda_new(setup->seed);
    sim->fab = fab_new_from_shape(setup->shape ? setup->shape : "ft2 4", setup->seed, &error);
    if (!sim->fab)
        g_error("%s", error->message);
    sim->ethernet = ethernet_new(sim->agenda, sim->setup.members);
    sim->spare_disk = disk_new(sim->agenda);
    sim->hosts = g_ptr_array_new();
    for (unsigned i = 0; i < fab_node_count(sim->fab) && sim->hosts->len < SIM_MAX_HOSTS; i++)
        if (fab_node_type(fab_node_at(sim->fab, i)) == FAB_HCA)
            g_ptr_array_add(sim->hosts, fab_port(fab_node_at(sim->fab, i), 1));
    fab_hosts_start(sim->fab, &(FabHostOptions){0});
    tenants_begin(sim);
    trace_begin(sim);
    checks_begin(sim);
    for (unsigned index = 0; index < sim->setup.members; index++)
        add_process(sim, index);
    return sim;
}

void sim_free(Sim *sim)
{
    for (unsigned index = 0; index < sim->setup.members; index++)
        process_end(&sim->processes[index], false);
    for (unsigned index = 0; index < sim->setup.members; index++) {
        disk_free(sim->processes[index].disk);
        options_free(sim->processes[index].options);
        heritage_clear(&sim->processes[index].heritage);
    }
    disk_free(sim->spare_disk);
    checks_end(sim);
    trace_end(sim);
    fab_free(sim->fab);
    ethernet_free(sim->ethernet);
    agenda_free(sim->agenda);
    g_ptr_array_unref(sim->hosts);
    g_array_unref(sim->policies);
    protobuf_c_message_free_unpacked((ProtobufCMessage *)sim->reply, NULL);
    g_free(sim);
}

Fab *sim_fabric(Sim *sim)
{
    return sim->fab;
}

Disk *sim_disk(Sim *sim, const char *name)
{
    return process_find(sim, name)->disk;
}

Disk *sim_spare_disk(Sim *sim)
{
    return sim->spare_disk;
}

FabPort *sim_port(Sim *sim, const char *name)
{
    const Process *process = process_find(sim, name);

    return process ? process->port : fab_end_port(sim->fab, name);
}

int sim_random(Sim *sim, int least, int most)
{
    return agenda_random(sim->agenda, least, most);
}

int64_t sim_now_ms(const Sim *sim)
{
    return agenda_now(sim->agenda) / US_PER_MS;
}

/* False if nothing is left before `until_us`. */
static bool step(Sim *sim, int64_t until_us)
{
    int64_t own_us = agenda_next(sim->agenda), fabric_us = fab_next_event(sim->fab);
    int64_t now_us = MIN(MIN(own_us, fabric_us), until_us);

    if (sim->failure)
        return false;
    agenda_set_clock(sim->agenda, now_us);
    fab_advance(sim->fab, now_us);
    if (own_us == now_us)
        agenda_run_next(sim->agenda);
    check_step(sim);
    return now_us < until_us;
}

void sim_run_ms(Sim *sim, int64_t ms)
{
    for (int64_t until_us = agenda_now(sim->agenda) + ms * US_PER_MS; step(sim, until_us);)
        continue;
}

bool sim_run_sets(Sim *sim, uint64_t count, int64_t most_ms)
{
    int64_t until_us = agenda_now(sim->agenda) + most_ms * US_PER_MS;

    for (uint64_t goal = sim_sets_sent(sim, NULL) + count; sim_sets_sent(sim, NULL) < goal;)
        if (!step(sim, until_us))
            return false;
    return true;
}

static bool is_serving(Sim *sim, const char *name)
{
    const char *master = sim_master(sim);
    const Pb__Heartbeat *heartbeat = master ? process_heartbeat(process_find(sim, master)) : NULL;

    return heartbeat && (!name || g_str_equal(name, master)) && heartbeat->fabric && heartbeat->fabric->is_up;
}

int64_t sim_await_master(Sim *sim, const char *name, int64_t most_ms)
{
    int64_t start_ms = sim_now_ms(sim);

    while (!sim->failure && !is_serving(sim, name)) {
        sim_run_ms(sim, POLL_MS);
        if (sim_now_ms(sim) - start_ms > most_ms)
            sim_fail(sim, "%s is not master after %" G_GINT64_FORMAT " ms", name ? name : "any member", most_ms);
    }
    return sim_now_ms(sim) - start_ms;
}

int64_t sim_await_writer(Sim *sim, const char *name, int64_t most_ms)
{
    int64_t start_ms = sim_now_ms(sim);

    for (uint64_t before = sim_sets_sent(sim, name); !sim->failure && sim_sets_sent(sim, name) == before;)
        if (!sim_run_sets(sim, 1, start_ms + most_ms - sim_now_ms(sim)))
            sim_fail(sim, "%s has sent no Set after %" G_GINT64_FORMAT " ms", name ? name : "any member", most_ms);
    return sim_now_ms(sim) - start_ms;
}

int64_t sim_settle(Sim *sim)
{
    int64_t start_ms = sim_now_ms(sim);

    while (!sim->failure) {
        operator_end_expected_hold(sim);
        sim_run_ms(sim, SETTLE_POLL_MS);

        g_autofree char *reason = unsettled_reason(sim);

        if (!reason)
            break;
        if (sim_now_ms(sim) - start_ms > SETTLE_MS)
            sim_fail(sim, "not settled after %d ms: %s", SETTLE_MS, reason);
    }
    return sim_now_ms(sim) - start_ms;
}

static void set_cut(Sim *sim, const char *from, const char *to, bool is_cut)
{
    for (unsigned a = 0; a < sim->setup.members; a++)
        for (unsigned b = 0; b < sim->setup.members; b++)
            if (a != b && (!from || g_str_equal(from, sim_name(sim, a))) && (!to || g_str_equal(to, sim_name(sim, b))))
                ethernet_cut(sim->ethernet, a, b, is_cut);
    checks_review_reach(sim);
}

void sim_cut(Sim *sim, const char *from, const char *to)
{
    sim_note(sim, "Ethernet is cut from %s to %s", from ? from : "all", to ? to : "all");
    set_cut(sim, from, to, true);
}

void sim_isolate(Sim *sim, const char *name)
{
    sim_cut(sim, name, NULL);
    sim_cut(sim, NULL, name);
}

void sim_heal_ethernet(Sim *sim)
{
    sim_note(sim, "Ethernet heals");
    set_cut(sim, NULL, NULL, false);
}

void sim_fabric_changed(Sim *sim)
{
    checks_review_reach(sim);
}
