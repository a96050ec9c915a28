#include "api/command.h"

static GBytes *report_edit(const EditResult *edit, ExitStatus status, const char *addition)
{
    json_t *changes = json_array();

    for (unsigned i = 0; i < edit->changes->len; i++)
        json_array_append_new(changes, json_text(g_ptr_array_index(edit->changes, i)));
    bool has_changed = edit->status == EXIT_DONE && edit->revision && edit->changes->len;

    return reply_new(status, json_pack("{sb so}", "changed", has_changed, "changes", changes), "%s%s", edit->message,
                     addition);
}

static GBytes *await_fabric(const Commands *commands, const Command *command)
{
    const EditResult *edit = command->edit;
    const FabricReport *report = commands->report;

    if (edit->status != EXIT_DONE || !edit->revision || request_text(command->request, "offered-by"))
        return report_edit(edit, edit->status, "");
    if (report->revision >= edit->revision && report->pkey_shortfalls)
        return report_edit(edit, EXIT_PENDING, " Some ports do not have their keys; see qsmctl status.");
    if (report->revision >= edit->revision)
        return report_edit(edit, EXIT_DONE, "");
    if (command->is_overdue || role_epoch(commands->role) != command->epoch ||
        role_beacon(commands->role, commands->cluster->self)->sm_state == SM_STANDBY)
        return report_edit(edit, EXIT_PENDING, " The fabric does not have it yet; see qsmctl status.");
    return NULL;
}

static GBytes *partition_apply(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role);

    if (command->edit)
        return await_fabric(commands, command);
    if (command->has_begun)
        return command->is_overdue
                   ? reply_new(EXIT_UNKNOWN, NULL, "The change is not committed yet, but may be; see qsmctl status.")
                   : NULL;
    if (command->is_overdue && holder >= 0)
        return reply_new(EXIT_REFUSED, NULL, "Refused: there is no quorum to record a change; see qsmctl status.");
    if (command->is_overdue || (command->from_member != NOBODY && holder != (int)commands->cluster->self))
        return reply_no_master(commands);
    if (holder < 0 || !role_has_quorum(commands->role))
        return NULL;
    if (holder != (int)commands->cluster->self) {
        command_forward(commands, command, holder);
        return NULL;
    }
    g_autoptr(GBytes) request = message_pack(&command->request->base);

    command->has_begun = true;
    command->epoch = role_epoch(commands->role);
    commands->hooks.edit(commands->hooks.user, command->id, request);
    return NULL;
}

const Verb policy_verbs[] = {{"partition apply", 0, partition_apply}, {0}};
