/* A run of qsmd: the product's Member, with its threads' turns as events. */
#include "base/clock.h"
#include "cluster/state.h"

enum { WAKE_US = 60, DYING_STEP_MS = 50, ALWAYS_RUNNING_US = 200 };

Process *process_find(Sim *sim, const char *name)
{
    for (unsigned index = 0; index < sim->setup.members; index++)
        if (g_str_equal(sim->processes[index].name, name))
            return &sim->processes[index];
    return NULL;
}

const Process *process_on(const Sim *sim, const FabNode *node)
{
    for (const Process *process = sim->processes; process < sim->processes + sim->setup.members; process++)
        if (process->port && fab_port_node(process->port) == node)
            return process;
    return NULL;
}

static int64_t clock_us(const Process *process)
{
    int64_t elapsed_us = agenda_now(process->sim->agenda) - process->clock_set_us;

    return process->clock_us + elapsed_us + elapsed_us * process->drift_ppm / 1000000;
}

int64_t process_now_ms(const Process *process)
{
    return clock_us(process) / US_PER_MS;
}

void sim_set_clock_rate(Sim *sim, const char *name, int parts_per_million)
{
    Process *process = process_find(sim, name);

    sim_note(sim, "%s's clock drifts by %d ppm", name, parts_per_million);
    process->clock_us = clock_us(process);
    process->clock_set_us = agenda_now(sim->agenda);
    process->drift_ppm = parts_per_million;
}

static void on_timer(void *target, void *data);

static void take_turn(Thread *thread)
{
    Process *process = thread->process;
    Sim *sim = process->sim;

    if (thread->is_hung || process->has_stopped)
        return;
    sim->speaker = process->name;

    int64_t due_ms = member_turn(process->member, thread->which, process_now_ms(process));

    sim->speaker = "";
    if (due_ms == NEVER)
        return;
    int64_t wait_us = (due_ms * US_PER_MS - clock_us(process)) * 1000000 / (1000000 + process->drift_ppm);
    int64_t due_us = agenda_now(sim->agenda) + MAX(wait_us + 1, ALWAYS_RUNNING_US);

    if (due_us < thread->timer_us) {
        thread->timer_us = due_us;
        agenda_plan(sim->agenda, due_us, (Event){on_timer, thread, .actor = &process->actor});
    }
}

static void on_timer(void *target, void *data G_GNUC_UNUSED)
{
    Thread *thread = target;

    if (agenda_now(thread->process->sim->agenda) < thread->timer_us)
        return; /* An earlier one took its place. */
    thread->timer_us = INT64_MAX;
    take_turn(thread);
}

static void on_wake(void *target, void *data G_GNUC_UNUSED)
{
    ((Thread *)target)->is_planned = false;
    take_turn(target);
}

static void wake(void *user, MemberThread which)
{
    Process *process = user;
    Agenda *agenda = process->sim->agenda;
    Thread *thread = &process->threads[which];

    if (thread->is_planned || process->is_dying)
        return;
    thread->is_planned = true;
    agenda_plan(agenda, agenda_now(agenda) + agenda_random(agenda, 1, WAKE_US),
                (Event){on_wake, thread, .actor = &process->actor});
}

static void on_stopped(void *target, void *data G_GNUC_UNUSED)
{
    Process *process = target;

    process->is_restarting = member_hand_over(process->member, &process->handed_over);
    sim_note(process->sim, "%s %s", process->name, process->is_restarting ? "executes its program" : "exits");
    process_end(process, true);
}

static void check_program(void *process, unsigned format G_GNUC_UNUSED)
{
    member_program_checked(((Process *)process)->member, "");
}

static void open_port(Process *process)
{
    if (process->is_restarting) {
        process->client = g_steal_pointer(&process->kept_client);
        fab_process_pause(process->fab_process, false);
    } else {
        process->fab_process = fab_process_new(process->sim->fab, process->name);
    }
    process->is_restarting = false;
    if (process->client)
        member_set_port(process->member, fab_port_view(process->port).guid, NULL);
    else
        adapter_open(process);
}

static void stopped(void *user)
{
    Process *process = user;

    process->has_stopped = true;
    if (!process->is_dying)
        agenda_plan(process->sim->agenda, 0, (Event){on_stopped, process, .actor = &process->actor});
}

void sim_start(Sim *sim, const char *name)
{
    static const uint8_t key[SIGNING_KEY_BYTES] = {1}, wrong_key[SIGNING_KEY_BYTES] = {2};
    Process *process = process_find(sim, name);

    g_assert(!process->member);
    process->actor = (Actor){0};

    process->cluster = process->options->cluster;
    LogStore *store = disk_attach(process->disk, &process->actor, &process->cluster);

    sim_note(sim, store ? "%s starts" : "%s refuses to start", name);
    if (!store)
        return;
    if (process->is_off && process->port)
        fab_node_reboot(fab_port_node(process->port), 0);
    process->is_off = process->is_dying = process->has_stopped = process->is_spare = false;
    fence_move(&process->device.fence, 0, 0);
    process->overtaken_tenure = UINT64_MAX;
    if (sim->writer == process)
        sim->writer = NULL;
    for (MemberThread which = 0; which < THREADS; which++)
        process->threads[which] = (Thread){process, which, .timer_us = INT64_MAX};
    store->snapshot_entries = sim->setup.snapshot_entries;
    sim->speaker = name;
    process->member = member_new(process_now_ms(process),
                                 &(MemberSetup){.options = process->options,
                                                .cluster = &process->cluster,
                                                .key = process->has_wrong_key ? wrong_key : key,
                                                .heritage = process->heritage.backup ? &process->heritage : NULL,
                                                .incarnation = store->random(store),
                                                .partitions = operator_first_partitions(process),
                                                .device = &process->device,
                                                .store = store,
                                                .last_run = process->is_restarting ? &process->handed_over : NULL},
                                 &(MemberHooks){.wake = wake,
                                                .send = links_send,
                                                .members_changed = links_set_cluster,
                                                .reply = operator_take_reply,
                                                .reopen_issm = adapter_reopen_issm,
                                                .stopped = stopped,
                                                .check_program = check_program,
                                                .user = process});
    sim->speaker = "";
    open_port(process);
    links_attach(process);
    checks_review_reach(sim);
}

void sim_set_wrong_key(Sim *sim, const char *name, bool is_wrong)
{
    Process *process = process_find(sim, name);

    g_assert(!process->member);
    sim_note(sim, "%s gets %s cluster key", name, is_wrong ? "a wrong" : "the right");
    process->has_wrong_key = is_wrong;
}

void sim_take_backup(Sim *sim, const char *from, const char *for_name)
{
    Heritage *heritage = &process_find(sim, for_name)->heritage;

    sim_note(sim, "%s is given a backup of %s", for_name, from);
    heritage_clear(heritage);
    heritage->backup = db_view_new(journal_committed(process_find(sim, from)->member->journal));
}

void sim_share_backup(Sim *sim, const char *from, const char *to)
{
    Heritage *heritage = &process_find(sim, to)->heritage;

    sim_note(sim, "%s is given the backup that %s has", to, from);
    heritage_clear(heritage);
    heritage->backup = db_view_ref(process_find(sim, from)->heritage.backup);
}

void sim_start_all(Sim *sim)
{
    for (unsigned index = 0; index < sim->setup.members; index++)
        if (!sim->processes[index].member && !sim->processes[index].is_spare)
            sim_start(sim, sim_name(sim, index));
}

/* The world sees a sudden death. Cut off from it, the member then shuts down in order, so that leaks show. */
void process_end(Process *process, bool says_goodbye)
{
    Sim *sim = process->sim;

    if (!process->member) {
        if (process->is_restarting)
            fab_process_kill(process->fab_process);
        process->is_restarting = false;
        return;
    }
    process->is_dying = true;
    process->kept_client = g_steal_pointer(&process->client);
    if (process->is_restarting)
        fab_process_pause(process->fab_process, true);
    else
        fab_process_kill(process->fab_process);
    disk_detach(process->disk);
    ethernet_detach(sim->ethernet, process->index, says_goodbye);
    agenda_forget(sim->agenda, &process->actor);
    if (sim->tenants_process == process)
        sim->tenants_process = NULL;

    sim->speaker = NULL;
    member_stop(process->member);
    for (int64_t now_ms = process_now_ms(process); !process->has_stopped; now_ms += DYING_STEP_MS) {
        member_turn(process->member, THREAD_CONTROL, now_ms);
        member_turn(process->member, THREAD_LOG, now_ms);
        while (disk_drain(process->disk))
            continue;
    }
    member_free(g_steal_pointer(&process->member));
    sim->speaker = "";
    checks_review_reach(sim);
}

void sim_kill(Sim *sim, const char *name)
{
    sim_note(sim, "%s is killed", name);
    process_end(process_find(sim, name), true);
}

void sim_terminate(Sim *sim, const char *name)
{
    sim_note(sim, "%s gets SIGTERM", name);
    member_stop(process_find(sim, name)->member);
}

void sim_power_off(Sim *sim, const char *name)
{
    Process *process = process_find(sim, name);

    sim_note(sim, "%s loses power", name);
    if (process->port) {
        checks_note_power_loss(sim, process->port);
        fab_node_reboot(fab_port_node(process->port), FAB_NEVER);
    }
    process->is_off = true;
    process_end(process, false);
    disk_lose_power(process->disk);
    checks_review_reach(sim);
}

void sim_freeze(Sim *sim, const char *name)
{
    Process *process = process_find(sim, name);

    sim_note(sim, "%s freezes", name);
    process->actor.is_stopped = true;
    fab_process_pause(process->fab_process, true);
    ethernet_review(sim->ethernet);
}

void sim_thaw(Sim *sim, const char *name)
{
    Process *process = process_find(sim, name);

    sim_note(sim, "%s thaws", name);
    agenda_resume(sim->agenda, &process->actor);
    fab_process_pause(process->fab_process, false);
    ethernet_review(sim->ethernet);
    /* Threads wake in any order, and the worst is one with Sets queued before the one that renews the lease. */
    if (sim_random(sim, 0, 1))
        take_turn(&process->threads[THREAD_SWEEP]);
}

void sim_hang(Sim *sim, const char *name, const char *part, bool is_hung)
{
    MemberThread which = g_str_equal(part, "sweep") ? THREAD_SWEEP : g_str_equal(part, "SA") ? THREAD_SA : THREAD_LOG;
    Process *process = process_find(sim, name);

    sim_note(sim, "%s's %s %s", name, part, is_hung ? "hangs" : "runs again");
    process->threads[which].is_hung = is_hung;
    if (!is_hung)
        wake(process, which);
}

const char *sim_name(const Sim *sim, unsigned member)
{
    return sim->processes[member].name;
}

const Pb__Heartbeat *process_heartbeat(const Process *process)
{
    return process->member ? role_heartbeat(process->member->role, process->cluster.self) : NULL;
}

const char *sim_sm_state(Sim *sim, const char *name)
{
    const Pb__Heartbeat *heartbeat = process_heartbeat(process_find(sim, name));

    return heartbeat ? sm_state_name((SmState)heartbeat->sm_state) : "";
}

const char *sim_master(Sim *sim)
{
    const char *master = NULL;

    for (unsigned index = 0; index < sim->setup.members; index++) {
        const Process *process = &sim->processes[index];

        if (process->actor.is_stopped || !g_str_equal(sim_sm_state(sim, process->name), "MASTER"))
            continue;
        if (master)
            return NULL;
        master = process->name;
    }
    return master;
}

bool sim_is_running(Sim *sim, const char *name)
{
    return process_find(sim, name)->member != NULL;
}

bool sim_is_frozen(Sim *sim, const char *name)
{
    return sim_is_running(sim, name) && process_find(sim, name)->actor.is_stopped;
}

uint64_t sim_sets_sent(Sim *sim, const char *name)
{
    uint64_t sets = 0;

    for (unsigned index = 0; index < sim->setup.members; index++)
        if (!name || g_str_equal(name, sim_name(sim, index)))
            sets += sim->processes[index].sets;
    return sets;
}

uint64_t sim_pkey_sets_sent(const Sim *sim)
{
    return sim->pkey_sets;
}

uint64_t sim_epoch(Sim *sim, const char *name)
{
    return role_epoch(process_find(sim, name)->member->role);
}
