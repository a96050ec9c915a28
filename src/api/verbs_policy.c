/* The way of a request to the editor of the right member, and of its result to the fabric and back. */
#include "api/command.h"
#include "api/edit.h"

enum { REFUSE_WITHOUT_QUORUM_MS = 5000 }; /* Enough for an election. */

static void send_to_editor(Commands *commands, Command *command)
{
    g_autoptr(GBytes) packed = message_pack(&command->request->base);

    command->has_begun = true;
    commands->hooks.edit(commands->hooks.user, command->id, packed);
}

static GBytes *report(const EditResult *edit, ExitStatus status, const char *addition)
{
    return reply_new(status, json_incref(edit->json), "%s%s%s", edit->message ? edit->message : "",
                     edit->message && *addition ? " " : "", addition);
}

/* A port that is in trouble for other reasons does not make every command look unfinished. */
static bool list_pending(const EditResult *edit, const GArray *lacking)
{
    json_t *pending = json_array();

    for (unsigned i = 0; lacking && i < lacking->len; i++)
        if (!edit->concerned ||
            g_array_binary_search(edit->concerned, &g_array_index(lacking, uint64_t, i), guid_compare, NULL))
            json_array_append_new(pending, json_guid(g_array_index(lacking, uint64_t, i)));
    json_object_set_new(edit->json, "pending_ports", pending);
    return json_array_size(pending) > 0;
}

static GBytes *await_fabric(const Commands *commands, const Command *command)
{
    const EditResult *edit = command->edit;

    if (edit->status != EXIT_DONE || !edit->revision || g_str_equal(command->request->verb, VERB_OFFER))
        return report(edit, edit->status, "");
    if (commands->report->revision >= edit->revision)
        return list_pending(edit, commands->report->pending_ports)
                   ? report(edit, EXIT_PENDING, "Some ports do not have their keys; see qsmctl status.")
                   : report(edit, EXIT_DONE, "");
    if (!command->is_overdue && role_epoch(commands->role) == command->epoch &&
        role_beacon(commands->role, commands->cluster->self)->sm_state != SM_STANDBY)
        return NULL;
    list_pending(edit, edit->concerned);
    return report(edit, EXIT_PENDING, "The fabric does not have it yet; see qsmctl status.");
}

/* A member's own offer has nobody waiting for it, so it outlasts the loss. */
static bool has_lost_quorum(const Commands *commands, const Command *command, int holder)
{
    return !role_has_quorum(commands->role) && !g_str_equal(command->request->verb, VERB_OFFER) &&
           (role_beacon(commands->role, (unsigned)holder)->is_in_holdover ||
            command_waited_ms(commands, command) >= REFUSE_WITHOUT_QUORUM_MS);
}

static GBytes *change(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role);

    if (command->edit)
        return await_fabric(commands, command);
    if (command->has_begun)
        return command->is_overdue
                   ? reply_new(EXIT_UNKNOWN, NULL, "The change is not committed yet, but may be; see qsmctl status.")
                   : NULL;
    if (holder >= 0 && (command->is_overdue || has_lost_quorum(commands, command, holder)))
        return reply_new(EXIT_REFUSED, NULL, "Refused: there is no quorum to record a change; see qsmctl status.");
    if (command->is_overdue || (command->from_member != NOBODY && holder != (int)commands->cluster->self))
        return reply_no_master(commands);
    if (holder < 0 || !role_has_quorum(commands->role))
        return NULL;
    command->epoch = role_epoch(commands->role);
    if (holder == (int)commands->cluster->self)
        send_to_editor(commands, command);
    else
        command_forward(commands, command, holder);
    return NULL;
}

/* The master answers, so that a change is seen as soon as it is acknowledged. Without one, this member's copy does. */
static GBytes *ask(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role);

    if (command->edit)
        return report(command->edit, command->edit->status,
                      holder < 0 && command->edit->status == EXIT_DONE
                          ? "There is no master, so this member's copy may be out of date."
                          : "");
    if (command->is_overdue)
        return reply_new(EXIT_UNKNOWN, NULL, "The member is too busy to answer; try again, or raise --timeout.");
    if (command->has_begun)
        return NULL;
    if (holder < 0 || holder == (int)commands->cluster->self || command->from_member != NOBODY)
        send_to_editor(commands, command);
    else
        command_forward(commands, command, holder);
    return NULL;
}

GBytes *editor_verb_advance(Commands *commands, Command *command)
{
    const EditVerb *verb = edit_verb_find(command->request);

    if (!verb)
        return reply_new(EXIT_REFUSED, NULL, "This qsmd does not know that command; upgrade it.");
    return edit_verb_writes(verb, command->request) ? change(commands, command) : ask(commands, command);
}
