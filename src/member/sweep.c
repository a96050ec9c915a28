/* The sweep thread: the subnet manager and the policy's editor. */
#include "member/wiring.h"

enum { TRAPS_PER_TURN = 64 };

static void commit_sweep(void *member, uint64_t epoch, DbBatch *batch)
{
    post_commit(member, WRITER_SWEEP, epoch, false, batch);
}

static void commit_edit(void *member, uint64_t epoch, DbBatch *batch)
{
    post_commit(member, WRITER_EDITOR, epoch, false, batch);
}

static void report(void *member, FabricReport *fabric)
{
    post_report(member, WRITER_SWEEP, fabric);
    if (fabric->is_up)
        editor_catch_up(((Member *)member)->editor);
}

static void notice(void *member, const SmpData *data, uint16_t source_lid)
{
    post(member, THREAD_SA, (Message){admin_take_notice, .notice = {*data, source_lid}});
}

static void edited(void *member, EditResult *result)
{
    post(member, THREAD_CONTROL,
         (Message){control_take_edit, .edit = result, .free_owned = (GDestroyNotify)edit_result_free});
}

void sweep_start(Member *member, int64_t now_ms G_GNUC_UNUSED, const MemberSetup *setup)
{
    const Options *options = setup->options;
    Mailbox *mailbox = &member->mailboxes[THREAD_SWEEP];

    member->sweep_vl15 = vl15_new(setup->device, &(Vl15Options){.tag = TAG_SWEEP,
                                                                .max_on_wire = options->max_wire_smps,
                                                                .max_per_target = options->max_switch_smps,
                                                                .timeout_ms = options->transaction_timeout,
                                                                .retries = options->transaction_retries,
                                                                .paces_directed = true,
                                                                .sends_bursts = true});
    member->sm = sm_new(member->sweep_vl15, &(SmHooks){commit_sweep, report, notice, member});
    sm_set_hints(member->sm, &options->hints);
    member->editor =
        editor_new(&options->fabric, setup->partitions, setup->heritage, &(EditorHooks){commit_edit, edited, member});
    member->inquirer = inquirer_new(member->sm, post_answer, member);
    member->traps = mad_queue_new(member->dispatch, wake_mailbox, mailbox);
    mad_subscribe(member->traps, (MadFilter){UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP, MAD_ANY});
    mad_subscribe_answers(mailbox->mads, TAG_SWEEP);
}

int64_t sweep_turn(Member *member, int64_t now_ms)
{
    unsigned traps = 0;

    for (MadBuffer *mad; (mad = mad_queue_pop(member->mailboxes[THREAD_SWEEP].mads));)
        vl15_receive(member->sweep_vl15, now_ms, mad);
    for (MadBuffer *mad; traps < TRAPS_PER_TURN && (mad = mad_queue_pop(member->traps)); traps++)
        sm_receive_trap(member->sm, now_ms, mad);
    editor_run(member->editor);

    int64_t deadline_ms = sm_run(member->sm, now_ms);

    if (inquirer_run(member->inquirer, now_ms) || sm_is_previewing(member->sm))
        deadline_ms = now_ms;
    g_mutex_lock(&member->counters_lock);
    member->sweep_counters = vl15_counters(member->sweep_vl15);
    g_mutex_unlock(&member->counters_lock);
    return traps == TRAPS_PER_TURN ? now_ms : deadline_ms;
}

void sweep_take_view(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    sm_follow(member->sm, message->view);
    editor_follow(member->editor, message->view);
}

void sweep_take_commit(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    if (message->outcome.writer == WRITER_EDITOR)
        editor_committed(member->editor, message->outcome.is_committed);
    else
        sm_committed(member->sm, message->outcome.is_committed);
}

void sweep_take_duty(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    sm_assign(member->sm, message->assignment.duty, message->assignment.fence_token);
    editor_serve(member->editor, message->assignment.fence_token);
}

void sweep_take_port(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    sm_set_port(member->sm, message->port_guid);
}

void sweep_take_edit(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    editor_apply(member->editor, message->request_id, message->bytes);
}
