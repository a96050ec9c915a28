/* The verbs about members and who is master. */
#include <inttypes.h>

#include "api/command.h"
#include "api/status.h"

static const char *name_of(const Commands *commands, int member)
{
    return commands->cluster->members[member].name;
}

static GBytes *report_master(const Commands *commands, const char *lead)
{
    const char *name = name_of(commands, status_master(commands->role));
    uint64_t epoch = role_epoch(commands->role);

    return reply_new(EXIT_DONE, json_pack("{so sI}", "master", json_text(name), "epoch", (json_int_t)epoch),
                     "%s%s is master (epoch %" PRIu64 ").", lead, name, epoch);
}

static GBytes *wait_up(Commands *commands, Command *command)
{
    if (status_is_up(commands->role))
        return report_master(commands, "The subnet is up. ");
    if (!command->is_overdue)
        return NULL;
    if (status_master(commands->role) < 0)
        return reply_no_master(commands);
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
    const char *to = request_text(command->request, "to"), *name = to ? to : "";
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
        return reply_no_master(commands);
    if (!command->is_overdue)
        return NULL;
    return reply_new(EXIT_UNKNOWN, NULL, "%s is not serving yet; see qsmctl status.",
                     name_of(commands, (int)commands->cluster->self));
}

static GBytes *status(Commands *commands, Command *command G_GNUC_UNUSED)
{
    return status_reply(commands->role, commands->cluster, commands->hooks.counters(commands->hooks.user));
}

static GBytes *trace(Commands *commands, Command *command)
{
    bool is_on = g_str_equal(command->request->operands[0], "on");

    commands->hooks.set_trace(commands->hooks.user, is_on);
    return reply_new(EXIT_DONE, NULL, "The trace of MADs is %s.", is_on ? "on, in this member's log" : "off");
}

const Verb role_verbs[] = {
    {"status", 0, status}, {"wait-up", 0, wait_up}, {"failover", 0, failover}, {"trace", 1, trace}, {0},
};
