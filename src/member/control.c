/* The control thread: the Role and operators' commands. */
#include "base/clock.h"
#include "member/wiring.h"

/* Patient enough for a busy foreign manager. A slow answer delays no grant, as those do not wait for each other. */
enum { ROLE_TIMEOUT_MS = 200, ROLE_RETRIES = 3, ROLE_SMPS_PER_TARGET = 2, MADS_PER_TURN = 256 };

static void move_fence(void *user, uint64_t epoch, int64_t until_ms)
{
    Member *member = user;

    fence_move(&member->device->fence, epoch, until_ms);
    /* Sets may be waiting at it. Any that are not counted yet look at the fence by themselves soon. */
    g_mutex_lock(&member->counters_lock);
    bool has_smps = member->sweep_counters.outstanding > 0;

    g_mutex_unlock(&member->counters_lock);
    if (has_smps)
        wake_mailbox(&member->mailboxes[THREAD_SWEEP]);
}

static void serve(void *member, Tenure tenure)
{
    post(member, THREAD_LOG, (Message){log_take_tenure, .tenure = tenure});
}

static void assign(void *member, SmDuty duty, uint64_t tenure)
{
    post(member, THREAD_LOG, (Message){log_take_duty, .assignment = {duty, tenure}});
}

static void claim(void *member, uint64_t epoch, DbBatch *batch)
{
    post_commit(member, WRITER_ROLE, epoch, true, batch);
}

static void commit(void *member, uint64_t tenure, DbBatch *batch)
{
    post_commit(member, WRITER_ROLE, tenure, false, batch);
}

static void testified(void *member, unsigned peer, Testimony testimony)
{
    post(member, THREAD_LOG, (Message){log_take_testimony, .witness = {peer, testimony}});
}

static void recover(void *member)
{
    post(member, THREAD_LOG, (Message){.handle = log_recover});
}

static void take_command_log_note(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message G_GNUC_UNUSED)
{
    sm_request_audit(member->sm);
}

static void request_audit(void *member)
{
    post(member, THREAD_SWEEP, (Message){.handle = take_command_log_note});
}

static void send_heartbeat(void *user, unsigned peer, GBytes *heartbeat)
{
    const MemberHooks *hooks = &((Member *)user)->hooks;

    hooks->send(hooks->user, peer, CHANNEL_HEARTBEAT, heartbeat);
}

static void send_command(void *user, unsigned peer, GBytes *message)
{
    const MemberHooks *hooks = &((Member *)user)->hooks;

    hooks->send(hooks->user, peer, CHANNEL_COMMAND, message);
}

static void member_died(void *member, unsigned peer, unsigned rank)
{
    post(member, THREAD_LOG, (Message){log_take_death, .death = {peer, rank}});
}

static void reopen_issm(void *user)
{
    const MemberHooks *hooks = &((Member *)user)->hooks;

    hooks->reopen_issm(hooks->user);
}

static void check_program(void *user, unsigned format)
{
    const MemberHooks *hooks = &((Member *)user)->hooks;

    hooks->check_program(hooks->user, format);
}

static void request_sweep(void *member)
{
    member_request_sweep(member);
}

static void managers_changed(void *member, GArray *managers)
{
    post(member, THREAD_SA,
         (Message){admin_take_managers, .managers = g_array_copy(managers),
                   .free_owned = (GDestroyNotify)g_array_unref});
}

static void describe_faults(void *member, Pb__Heartbeat__Fabric *fabric)
{
    commands_describe_faults(((Member *)member)->commands, fabric);
}

static void reply(void *user, uint64_t client, GBytes *bytes)
{
    const MemberHooks *hooks = &((Member *)user)->hooks;

    hooks->reply(hooks->user, client, bytes);
}

static void edit(void *member, uint64_t id, GBytes *request)
{
    post(member, THREAD_SWEEP, with_bytes((Message){sweep_take_edit, .request_id = id}, request));
}

static void set_trace(void *member, bool is_on)
{
    ((Member *)member)->device->is_tracing = is_on;
}

static Ancestry first_ancestry(const MemberSetup *setup, int64_t now_ms)
{
    const DbView *backup = setup->heritage ? setup->heritage->backup : NULL;

    return backup ? ancestry_after_restore(backup, (now_ms + setup->unix_offset_ms) / 1000) : (Ancestry){0};
}

void control_start(Member *member, int64_t now_ms, const MemberSetup *setup)
{
    const Options *options = setup->options;
    Mailbox *mailbox = &member->mailboxes[THREAD_CONTROL];

    member->role_vl15 =
        vl15_new(setup->device, &(Vl15Options){.tag = TAG_ROLE,
                                               .max_on_wire = ROLE_SMPS_PER_TARGET * CLUSTER_MAX_MEMBERS * 2,
                                               .max_per_target = ROLE_SMPS_PER_TARGET,
                                               .timeout_ms = ROLE_TIMEOUT_MS,
                                               .retries = ROLE_RETRIES});
    member->role = role_new(now_ms,
                            &(RoleSetup){.cluster = setup->cluster,
                                         .key = setup->key,
                                         .other_key = setup->other_key,
                                         .key_id = setup->key_id,
                                         .priority = (uint8_t)options->sm_priority,
                                         .master_priority = (uint8_t)options->master_sm_priority,
                                         .unix_offset_ms = setup->unix_offset_ms,
                                         .incarnation = setup->incarnation,
                                         .first_ancestry = first_ancestry(setup, now_ms),
                                         .last_run = setup->last_run,
                                         .options = options->fabric},
                            member->role_vl15,
                            &(RoleHooks){.move_fence = move_fence,
                                         .serve = serve,
                                         .assign = assign,
                                         .claim = claim,
                                         .commit = commit,
                                         .send = send_heartbeat,
                                         .member_died = member_died,
                                         .testified = testified,
                                         .recover = recover,
                                         .check_program = check_program,
                                         .reopen_issm = reopen_issm,
                                         .request_sweep = request_sweep,
                                         .request_audit = request_audit,
                                         .managers_changed = managers_changed,
                                         .describe_faults = describe_faults,
                                         .user = member});
    member->commands =
        commands_new(role_cluster(member->role), member->role,
                     &(CommandHooks){reply, send_command, edit, post_inquiry, set_trace, member_counters, member});
    member->sweep_report = fabric_report_new();
    member->sa_report = fabric_report_new();
    member->sm_infos = mad_queue_new(member->dispatch, wake_mailbox, mailbox);
    mad_subscribe(member->sm_infos, (MadFilter){UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO});
    mad_subscribe(member->sm_infos, (MadFilter){UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO});
    mad_subscribe_answers(mailbox->mads, TAG_ROLE);
}

int64_t control_turn(Member *member, int64_t now_ms)
{
    unsigned taken = 0;

    for (MadBuffer *mad; (mad = mad_queue_pop(member->mailboxes[THREAD_CONTROL].mads));)
        vl15_receive(member->role_vl15, now_ms, mad);
    for (MadBuffer *mad; taken < MADS_PER_TURN && (mad = mad_queue_pop(member->sm_infos)); taken++)
        role_receive_sm_info(member->role, mad);

    watchdog_run(member, now_ms);

    int64_t role_ms = role_run(member->role), commands_ms = commands_run(member->commands, now_ms);

    if (commands_ms != NEVER) /* A command that is waiting may have left it work. */
        role_ms = role_run(member->role);

    count_failovers(member);
    if (!member->is_closing && role_has_left(member->role)) {
        member->is_closing = true;
        post(member, THREAD_LOG, (Message){.handle = log_close});
    }
    return taken == MADS_PER_TURN ? now_ms : MIN(role_ms, commands_ms);
}

void control_take_publication(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    role_follow(member->role, message->journal);
}

void control_take_commit(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message G_GNUC_UNUSED)
{
    role_committed(member->role);
}

static void take_report(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    FabricReport **latest = message->writer == WRITER_SA ? &member->sa_report : &member->sweep_report;

    fabric_report_unref(*latest);
    *latest = g_steal_pointer(&message->report);
    g_autoptr(FabricReport) report = fabric_report_join(member->sweep_report, member->sa_report);

    role_take_report(member->role, report);
    commands_take_report(member->commands, report);
    mad_dispatch_fit(member->dispatch, report->end_ports);
}

void post_report(Member *member, Writer writer, FabricReport *report)
{
    post(member, THREAD_CONTROL,
         (Message){take_report, .writer = writer, .report = fabric_report_ref(report),
                   .free_owned = (GDestroyNotify)fabric_report_unref});
}

void control_take_edit(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    commands_edited(member->commands, g_steal_pointer(&message->edit));
}

void control_send_for_log(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    member->hooks.send(member->hooks.user, message->peer.seat, CHANNEL_LOG, message->bytes);
}

void control_take_recovery(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    role_take_recovery(member->role, message->text);
}

void control_take_closed(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message G_GNUC_UNUSED)
{
    member->hooks.stopped(member->hooks.user);
}
