/* The way of a request to the editor of the right member, and of its result to the fabric and back. */
#include "api/command.h"
#include "api/policy/edit.h"
#include "api/policy/first_isolation.h"

enum { REFUSE_WITHOUT_QUORUM_MS = 5000 }; /* Enough for an election. */

/* The round goes before the client's arguments, so that none of those can stand in for it. */
void command_send_to_editor(Commands *commands, Command *command, uint32_t prepared_round)
{
    Pb__Request request = *command->request;
    Pb__Request__Argument round = PB__REQUEST__ARGUMENT__INIT;
    g_autofree char *number = g_strdup_printf("%u", prepared_round);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();

    round.name = PREPARED_ROUND;
    round.text = number;
    g_ptr_array_add(arguments, &round);
    for (size_t i = 0; i < request.n_arguments; i++)
        g_ptr_array_add(arguments, request.arguments[i]);
    request.arguments = (Pb__Request__Argument **)arguments->pdata;
    request.n_arguments = arguments->len;

    g_autoptr(GBytes) packed = message_pack(&request.base);

    command->has_begun = true;
    commands->hooks.edit(commands->hooks.user, command->id, packed);
}

static GBytes *report(const EditResult *edit, ExitStatus status, const char *addition)
{
    return edit_result_reply(edit, status, "%s%s%s", edit->message ? edit->message : "",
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

    if (edit->status != EXIT_DONE || !edit->revision || offers_is_unattended(command->request))
        return report(edit, edit->status, "");
    if (MIN(commands->report->revision, commands->report->groups_revision) >= edit->revision) {
        if (list_pending(edit, commands->report->pending_ports))
            return report(edit, EXIT_PENDING, "Some ports do not have their keys; see qsmctl status.");
        if (commands->report->lacks_groups)
            return report(edit, EXIT_PENDING,
                          "Some of the policy's multicast groups could not be made; see qsmctl status.");
        return report(edit, EXIT_DONE, "");
    }
    if (!command->is_overdue && role_epoch(commands->role) == command->epoch &&
        role_heartbeat(commands->role, commands->cluster->self)->sm_state != SM_STANDBY)
        return NULL;
    list_pending(edit, edit->concerned);
    return report(edit, EXIT_PENDING, "The fabric does not have it yet; see qsmctl status.");
}

/* A member's own offer has nobody waiting for it, so it outlasts the loss. */
static bool has_lost_quorum(const Commands *commands, const Command *command, int holder)
{
    return !role_has_quorum(commands->role) && !offers_is_unattended(command->request) &&
           (role_heartbeat(commands->role, (unsigned)holder)->is_in_holdover ||
            command_waited_ms(commands, command) >= REFUSE_WITHOUT_QUORUM_MS);
}

static void tell_whom_to_wipe(Command *command)
{
    g_autofree char *names = g_steal_pointer(&command->isolating.must_wipe);
    EditResult *edit = command->edit;

    if (!names || edit->status == EXIT_REFUSED || edit->status == EXIT_NO_MASTER)
        return;
    g_autofree char *outcome = edit->message;

    g_warning("policy isolates without every member remedy=\"wipe the data folder of %s before qsmd starts there\"",
              names);
    edit->message = g_strdup_printf("%s Wipe the data folder of %s before qsmd starts there again: alone, it would "
                                    "open the fabric.",
                                    outcome, names);
}

/* Asking again would only have the master parse the files for nothing. */
static bool is_offer_held_up(const Commands *commands, const Command *command)
{
    g_autofree char *refusal = command->awaits_members && !request_text(command->request, ONLY_RECORD)
                                   ? first_isolation_refusal(commands, command->request)
                                   : NULL;

    return refusal != NULL;
}

static GBytes *change(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role);

    if (command->edit && command->edit->awaits_members)
        return first_isolation_advance(commands, command);
    if (command->edit) {
        tell_whom_to_wipe(command);
        return await_fabric(commands, command);
    }
    if (!command->has_begun &&
        (is_offer_held_up(commands, command) || (command->awaits_members && command->is_overdue)))
        return reply_unknown_if_overdue(command);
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
        command_send_to_editor(commands, command, 0);
    else
        command_forward(commands, command, holder);
    return NULL;
}

/* The master answers, so that a change is seen as soon as it is acknowledged. Without one, this member's copy does. */
static GBytes *ask(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role);
    bool would_isolate =
        command->edit && command->edit->awaits_members && !request_text(command->request, ONLY_COMPARE);
    g_autofree char *refusal = would_isolate ? first_isolation_refusal(commands, command->request) : NULL;

    if (refusal)
        return edit_result_reply(command->edit, EXIT_REFUSED, "It would be refused: %s", refusal);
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
        command_send_to_editor(commands, command, 0);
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
