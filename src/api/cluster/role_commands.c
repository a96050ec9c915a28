/* The verbs about members and who is master. */
#include <inttypes.h>

#include "api/cluster/status.h"
#include "api/command.h"
#include "ha/seats.h"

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

GBytes *reply_no_such_member(const char *name)
{
    return reply_new(EXIT_REFUSED, NULL, "No member is called \"%s\"; qsmctl status lists them.", name);
}

/* NULL if it can. */
static GBytes *refuse_successor(const Commands *commands, const char *name, int member)
{
    const Pb__Heartbeat *heartbeat = member < 0 ? NULL : role_heartbeat(commands->role, (unsigned)member);

    if (member < 0 && *name)
        return reply_no_such_member(name);
    if (!role_has_quorum(commands->role))
        return reply_new(EXIT_REFUSED, NULL, "Refused: there is no quorum to record a new master; see qsmctl status.");
    if (member < 0)
        return reply_new(EXIT_REFUSED, NULL, "Refused: no standby could take over; see qsmctl status.");
    if (!heartbeat || heartbeat->readiness < PB__HEARTBEAT__READINESS__HELD_BACK ||
        role_is_drained(commands->role, (unsigned)member))
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s cannot take over: %s.", name_of(commands, member),
                         heartbeat ? heartbeat->remark : "it does not answer");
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
        role_heartbeat(commands->role, commands->cluster->self)->sm_state == SM_STANDBY)
        return reply_no_master(commands);
    if (!command->is_overdue)
        return NULL;
    return reply_new(EXIT_UNKNOWN, NULL, "%s is not serving yet; see qsmctl status.",
                     name_of(commands, (int)commands->cluster->self));
}

bool command_is_for_holder(Commands *commands, Command *command, GBytes **reply)
{
    int holder = role_holder(commands->role);

    if (!role_has_quorum(commands->role))
        *reply = reply_new(EXIT_REFUSED, NULL, "Refused: there is no quorum to record it; see qsmctl status.");
    else if (holder == (int)commands->cluster->self)
        return true;
    else if (holder >= 0 && command->from_member == NOBODY)
        command_forward(commands, command, holder);
    else if (command->is_overdue || holder >= 0)
        *reply = reply_no_master(commands);
    return false;
}

GBytes *reply_unknown_if_overdue(const Command *command)
{
    return command->is_overdue ? reply_new(EXIT_UNKNOWN, NULL, "It has not taken effect yet; see qsmctl status.")
                               : NULL;
}

bool has_undrained_successor(const Commands *commands, int member)
{
    FOR_EACH_MEMBER (other, commands->cluster) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(commands->role, other);

        if ((int)other != member && heartbeat && heartbeat->readiness >= PB__HEARTBEAT__READINESS__HELD_BACK &&
            !role_is_drained(commands->role, other))
            return true;
    }
    return false;
}

static GBytes *set_drained(Commands *commands, Command *command, bool is_drained)
{
    const char *name = command->request->operands[0];
    int member = cluster_find(commands->cluster, name);
    GBytes *reply = NULL;

    if (member < 0)
        return reply_no_such_member(name);
    if (!command->has_begun && !command_is_for_holder(commands, command, &reply))
        return reply;
    if (!command->has_begun && is_drained && !has_undrained_successor(commands, member))
        return reply_new(EXIT_REFUSED, NULL, "Refused: no other member could be master; see qsmctl status.");
    if (!command->has_begun)
        role_set_drained(commands->role, (unsigned)member, is_drained);
    command->has_begun = true;
    if (role_is_drained(commands->role, (unsigned)member) != is_drained || role_holder(commands->role) < 0 ||
        (is_drained && role_holder(commands->role) == member))
        return reply_unknown_if_overdue(command);
    return reply_new(EXIT_DONE, NULL, is_drained ? "%s is drained, and is not master." : "%s may be master again.",
                     name);
}

static GBytes *drain(Commands *commands, Command *command)
{
    return set_drained(commands, command, true);
}

static GBytes *undrain(Commands *commands, Command *command)
{
    return set_drained(commands, command, false);
}

static GBytes *set_paused(Commands *commands, Command *command)
{
    bool is_paused = g_str_equal(command->request->verb, "pause");
    GBytes *reply = NULL;

    if (!command->has_begun && !command_is_for_holder(commands, command, &reply))
        return reply;
    if (!command->has_begun)
        role_set_paused(commands->role, is_paused);
    command->has_begun = true;
    if (role_record(commands->role)->is_paused != is_paused)
        return reply_unknown_if_overdue(command);
    return reply_new(EXIT_DONE, NULL, "%s",
                     is_paused ? "The role stays where it is, unless the master fails, stops or is drained."
                               : "The role follows the priorities again.");
}

static GBytes *ok_to_stop(Commands *commands, Command *command)
{
    const Cluster *cluster = commands->cluster;
    const char *name = command->request->operands[0];
    int member = cluster_find(cluster, name), holder = role_holder(commands->role);

    if (member < 0)
        return reply_no_such_member(name);
    if (holder < 0)
        return reply_no_master(commands);
    if (role_heartbeat(commands->role, (unsigned)holder)->is_in_holdover)
        return reply_new(EXIT_REFUSED, NULL,
                         "No: the master holds changes that are not committed; restore the quorum.");
    if (holder == member && !has_undrained_successor(commands, member))
        return reply_new(EXIT_REFUSED, NULL, "No: %s is master, and no other member could take over.", name);
    if (!status_has_quorum_without(commands->role, role_voters(commands->role), member))
        return reply_new(EXIT_REFUSED, NULL, "No: without %s there would be no quorum.", name);
    return reply_new(EXIT_DONE, NULL, "Yes: without %s there is still a master and a quorum.%s", name,
                     holder == member ? " The role will move, and IPoIB will rejoin." : "");
}

static GBytes *priority(Commands *commands, Command *command)
{
    const char *name = command->request->operands[0];
    int member = cluster_find(commands->cluster, name);
    guint64 value;

    if (member < 0)
        return reply_no_such_member(name);
    if (!g_ascii_string_to_unsigned(command->request->operands[1], 10, 0, 15, &value, NULL))
        return reply_new(EXIT_REFUSED, NULL, "\"%s\" is no priority; use a number from 0 to 15.",
                         command->request->operands[1]);
    if (!role_heartbeat(commands->role, (unsigned)member))
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s does not answer.", name);
    if (member != (int)commands->cluster->self) {
        command_forward(commands, command, member);
        return NULL;
    }
    role_set_priority(commands->role, (uint8_t)value);
    return reply_new(EXIT_DONE, NULL, "%s has priority %u until it restarts.", name, (unsigned)value);
}

static GBytes *trust_policy(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role);

    if (holder < 0)
        return reply_no_master(commands);
    if (holder != (int)commands->cluster->self && command->has_begun)
        return reply_new(EXIT_UNKNOWN, NULL, "The master changed meanwhile; run the command again.");
    if (holder != (int)commands->cluster->self) {
        command_forward(commands, command, holder);
        return NULL;
    }
    if (!command->has_begun) {
        command->has_begun = role_holds_keys(commands->role);
        role_trust_policy(commands->role);
    }
    /* Until the end of a hold is on record, the next master would go on with it. */
    if (command->has_begun && (role_holds_keys(commands->role) || !status_is_up(commands->role)))
        return reply_unknown_if_overdue(command);
    return reply_new(EXIT_DONE, NULL, "%s applies its policy as it stands.", name_of(commands, holder));
}

static GBytes *recover(Commands *commands, Command *command)
{
    if (request_text(command->request, "trust-policy"))
        return trust_policy(commands, command);
    if (!command->has_begun)
        role_recover(commands->role);
    command->has_begun = true;

    const char *refusal = role_recovery(commands->role);

    if (refusal && *refusal)
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s.", refusal);
    if (!refusal || !role_has_quorum(commands->role))
        return reply_unknown_if_overdue(command);
    return reply_new(EXIT_DONE, NULL, "%s is now the only voter. Members that return will copy its log.",
                     name_of(commands, (int)commands->cluster->self));
}

static GBytes *status(Commands *commands, Command *command)
{
    enum { LIST_PATIENCE_MS = 200 };

    command->deadline_ms = MIN(command->deadline_ms, commands->now_ms + LIST_PATIENCE_MS);
    if (fault_board_is_behind(commands->faults) && !command->is_overdue)
        return NULL;
    return status_reply(commands->role, commands->cluster, commands->faults,
                        commands->hooks.counters(commands->hooks.user));
}

static GBytes *trace(Commands *commands, Command *command)
{
    bool is_on = g_str_equal(command->request->operands[0], "on");

    commands->hooks.set_trace(commands->hooks.user, is_on);
    return reply_new(EXIT_DONE, NULL, "The trace of MADs is %s.", is_on ? "on, in this member's log" : "off");
}

const Verb role_verbs[] = {
    {"status", 0, status},
    {"failover", 0, failover},
    {"trace", 1, trace},
    {"drain", 1, drain},
    {"undrain", 1, undrain},
    {"pause", 0, set_paused},
    {"resume", 0, set_paused},
    {"ok-to-stop", 1, ok_to_stop},
    {"priority", 2, priority},
    {"recover", 0, recover},
    {0},
};
