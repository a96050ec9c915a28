#include <inttypes.h>

#include "api/command.h"
#include "api/status.h"
#include "base/message.h"

static const char *name_of(const Commands *commands, int member)
{
    return commands->cluster->members[member].name;
}

static GBytes *no_master(const Commands *commands)
{
    g_autofree char *why = status_why_no_master(commands->role, commands->cluster);

    return reply_new(EXIT_NO_MASTER, NULL, "No master: %s.", why);
}

static GBytes *report_master(const Commands *commands, const char *lead)
{
    const char *name = name_of(commands, status_master(commands->role));
    uint64_t epoch = role_epoch(commands->role);

    return reply_new(EXIT_DONE, json_pack("{so sI}", "master", json_text(name), "epoch", (json_int_t)epoch),
                     "%s%s is master (epoch %" PRIu64 ").", lead, name, epoch);
}

static GBytes *wait_up(Commands *commands, const Command *command)
{
    if (status_is_up(commands->role))
        return report_master(commands, "The subnet is up. ");
    if (!command->is_overdue)
        return NULL;
    if (status_master(commands->role) < 0)
        return no_master(commands);
    return reply_new(EXIT_REFUSED, NULL, "The subnet is not up yet; see qsmctl status and the master's log.");
}

/* NULL if it can. */
static GBytes *refuse_successor(const Commands *commands, const char *name, int member)
{
    const Pb__Beacon *beacon = member < 0 ? NULL : role_beacon(commands->role, (unsigned)member);

    if (member < 0 && *name)
        return reply_new(EXIT_REFUSED, NULL, "No member is called \"%s\"; qsmctl status lists them.", name);
    if (!role_has_quorum(commands->role))
        return reply_new(EXIT_REFUSED, NULL, "Refused: there is no quorum to record a new master; see qsmctl status.");
    if (member < 0)
        return reply_new(EXIT_REFUSED, NULL, "Refused: no standby could take over; see qsmctl status.");
    if (!beacon || beacon->readiness < PB__BEACON__READINESS__HELD_BACK)
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s cannot take over: %s.", name_of(commands, member),
                         beacon ? beacon->remark : "it does not answer");
    return NULL;
}

/* The successor carries it out, by claiming the role. */
static GBytes *begin_failover(Commands *commands, Command *command)
{
    const char *name = command->request->failover->to;
    int successor = *name ? cluster_find(commands->cluster, name) : role_best_standby(commands->role);

    if (command->from_member != NOBODY)
        successor = (int)commands->cluster->self;
    GBytes *refusal = refuse_successor(commands, name, successor);

    if (refusal)
        return refusal;
    if (successor != (int)commands->cluster->self) {
        command_forward(commands, command, successor);
        return NULL;
    }
    command->has_begun = true;
    role_seize(commands->role, "an operator asked for a failover");
    return NULL;
}

static GBytes *failover(Commands *commands, Command *command)
{
    GBytes *refusal = command->has_begun ? NULL : begin_failover(commands, command);

    if (!command->has_begun)
        return refusal;
    if (status_master(commands->role) == (int)commands->cluster->self && status_is_up(commands->role))
        return report_master(commands, "");
    if (role_holder(commands->role) == (int)commands->cluster->self &&
        role_beacon(commands->role, commands->cluster->self)->sm_state == SM_STANDBY)
        return no_master(commands);
    if (!command->is_overdue)
        return NULL;
    return reply_new(EXIT_UNKNOWN, NULL, "%s is not serving yet; see qsmctl status.",
                     name_of(commands, (int)commands->cluster->self));
}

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

    if (edit->status != EXIT_DONE || !edit->revision || *command->request->partition_apply->offered_by)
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
        return no_master(commands);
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

GBytes *verb_advance(Commands *commands, Command *command)
{
    const Pb__Request *request = command->request;

    switch (request->command_case) {
    case PB__REQUEST__COMMAND_STATUS:
        return status_reply(commands->role, commands->cluster, commands->hooks.counters(commands->hooks.user));
    case PB__REQUEST__COMMAND_WAIT_UP:
        return wait_up(commands, command);
    case PB__REQUEST__COMMAND_FAILOVER:
        return failover(commands, command);
    case PB__REQUEST__COMMAND_TRACE:
        commands->hooks.set_trace(commands->hooks.user, request->trace->on);
        return reply_new(EXIT_DONE, NULL, "The trace of MADs is %s.",
                         request->trace->on ? "on, in this member's log" : "off");
    case PB__REQUEST__COMMAND_PARTITION_APPLY:
        return partition_apply(commands, command);
    default:
        return reply_new(EXIT_REFUSED, NULL, "This qsmd does not know that command; upgrade it.");
    }
}
