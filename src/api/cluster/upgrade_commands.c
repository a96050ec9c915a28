/* The verbs of an upgrade. A restart takes two requests, since no connection outlives it. */
#include "api/cluster/status.h"
#include "api/command.h"
#include "ha/restart.h"
#include "ha/trust.h"

enum { TRUST_WAIT_MS = 5000 };

static const char *name_of(const Commands *commands, unsigned member)
{
    return commands->cluster->members[member].name;
}

/* NULL if this member may restart now. */
static GBytes *refuse_restart(const Commands *commands)
{
    const Pb__Heartbeat *own = role_heartbeat(commands->role, commands->cluster->self);
    const char *name = name_of(commands, commands->cluster->self);

    if (own->is_leaving || own->is_restarting)
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s is already %s.", name,
                         own->is_leaving ? "shutting down" : "restarting");
    if (own->keeps_overlay || (own->held_ballot && !role_has_quorum(commands->role)))
        return reply_new(EXIT_REFUSED, NULL,
                         "Refused: without a quorum %s would lose what it has not committed; restore the quorum.",
                         name);
    return NULL;
}

/* Its reply has the operands of "restarted". */
static GBytes *restart_self(Commands *commands, Command *command)
{
    unsigned self = commands->cluster->self;
    GBytes *refusal = refuse_restart(commands);

    if (refusal)
        return refusal;
    if (!command->has_begun)
        role_check_program(commands->role);
    command->has_begun = true;

    const char *problem = role_program_check(commands->role);

    if (!problem && !command->is_overdue)
        return NULL;
    if (!problem || *problem)
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s stays on the running program: %s.", name_of(commands, self),
                         problem ? problem : "the new one has not finished its check; raise --timeout");
    role_restart(commands->role);
    return reply_new(EXIT_DONE,
                     json_pack("{so so sb}", "member", json_text(name_of(commands, self)), "run",
                               json_guid(role_heartbeat(commands->role, self)->incarnation), "was_up",
                               status_is_up(commands->role)),
                     "%s is restarting.", name_of(commands, self));
}

static GBytes *restart(Commands *commands, Command *command)
{
    const Cluster *cluster = commands->cluster;
    const char *name = command->request->n_operands ? command->request->operands[0] : name_of(commands, cluster->self);
    int member = cluster_find(cluster, name);

    if (member < 0)
        return reply_no_such_member(name);
    if (member == (int)cluster->self)
        return restart_self(commands, command);
    if (!role_heartbeat(commands->role, (unsigned)member))
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s does not answer.", name);
    command_forward(commands, command, member);
    return NULL;
}

/* Waits for a later run of a member than the one named, and with "was-up" for the subnet too. */
static GBytes *restarted(Commands *commands, Command *command)
{
    /* A lone member may come back under another name. */
    const char *name = commands->cluster->count == 1 ? name_of(commands, 0) : command->request->operands[0];
    int member = cluster_find(commands->cluster, name), master = status_master(commands->role);

    if (member < 0)
        return reply_no_such_member(name);
    const Pb__Heartbeat *heartbeat = role_heartbeat(commands->role, (unsigned)member);
    bool is_back = heartbeat && heartbeat->incarnation != g_ascii_strtoull(command->request->operands[1], NULL, 0) &&
                   heartbeat->readiness != PB__HEARTBEAT__READINESS__STARTING;

    if (is_back && (status_is_up(commands->role) || !request_text(command->request, "was-up")))
        return reply_new(
            EXIT_DONE, json_pack("{so so}", "member", json_text(name), "version", json_text(heartbeat->version)),
            "%s is back, on version %s%s.", name, heartbeat->version, master == member ? ", and is master" : "");
    if (!command->is_overdue)
        return NULL;
    return reply_new(EXIT_UNKNOWN, NULL, "%s is %s; see its log and qsmctl status.", name,
                     is_back ? "back, but the subnet is not up" : "not back yet");
}

/* NULL if every member runs what this one does. */
static GBytes *refuse_finalizing(const Commands *commands)
{
    FOR_EACH_MEMBER (member, commands->cluster) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(commands->role, member);

        if (!heartbeat)
            return reply_new(EXIT_REFUSED, NULL,
                             "Refused: %s does not answer, so its version is unknown; start it, or if it is lost, "
                             "any host under its name with an empty data folder.",
                             name_of(commands, member));
        if (!g_str_equal(heartbeat->version, QSM_VERSION) || heartbeat->format != CLUSTER_FORMAT)
            return reply_new(EXIT_REFUSED, NULL, "Refused: %s runs version %s and %s runs %s; run qsmctl upgrade roll.",
                             name_of(commands, member), heartbeat->version, name_of(commands, commands->cluster->self),
                             QSM_VERSION);
    }
    return NULL;
}

/* True once the editor has listed the changes. Otherwise `reply` may be set. */
static bool has_preview(Commands *commands, Command *command, GBytes **reply)
{
    if (command->has_begun) {
        if (!command->edit && command->is_overdue)
            *reply = reply_new(EXIT_REFUSED, NULL, "The master is too busy to list the changes; raise --timeout.");
        return command->edit != NULL;
    }
    if (!command_is_for_holder(commands, command, reply) || (*reply = refuse_finalizing(commands)))
        return false;
    scoped_message Pb__Request *request = request_new(VERB_PREVIEW_UPGRADE);
    g_autoptr(GBytes) packed = message_pack(&request->base);

    command->has_begun = true;
    commands->hooks.edit(commands->hooks.user, command->id, packed);
    return false;
}

static json_t *outcome(const Command *command, unsigned format)
{
    json_t *changes = json_object_get(command->edit->json, "changes");

    return json_pack("{ss si so}", "version", QSM_VERSION, "format", (int)format, "changes",
                     changes ? json_incref(changes) : json_array());
}

static GBytes *preview(Commands *commands, Command *command)
{
    unsigned format = role_format(commands->role);
    GBytes *reply = NULL;

    if (!has_preview(commands, command, &reply))
        return reply;
    if (format >= CLUSTER_FORMAT)
        return reply_new(EXIT_DONE, outcome(command, format), "Nothing to change: the cluster uses format %u.", format);
    return reply_new(EXIT_DONE, outcome(command, format),
                     "Dry run: nothing was changed. The cluster would go from format %u to %d, and could not go back.",
                     format, CLUSTER_FORMAT);
}

/* So that the power may fail as soon as the command returns. A member with a bad disk is not waited for. */
static bool is_trust_on_its_way(const Commands *commands)
{
    IsolationStage stage = role_isolation(commands->role).stage;

    FOR_EACH_MEMBER (member, commands->cluster)
        if (stage == ISOLATION_NEVER && role_member_trust(commands->role, member) == MEMBER_FOLLOWING)
            return true;
    return stage == ISOLATION_UNJUDGED;
}

static GBytes *finalize(Commands *commands, Command *command)
{
    GBytes *reply = NULL;

    if (request_text(command->request, "dry-run"))
        return preview(commands, command);
    if (!has_preview(commands, command, &reply))
        return reply;
    if (!command->epoch) { /* A member may have gone, or the role moved, while the editor worked. */
        if (!command_is_for_holder(commands, command, &reply) || (reply = refuse_finalizing(commands)))
            return reply;
        role_finalize(commands->role, CLUSTER_FORMAT);
        command->epoch = role_epoch(commands->role);
    }
    if (role_record(commands->role)->format < CLUSTER_FORMAT)
        return reply_unknown_if_overdue(command);
    if (is_trust_on_its_way(commands) && !command->is_overdue && command_waited_ms(commands, command) < TRUST_WAIT_MS)
        return NULL;
    return reply_new(EXIT_DONE, outcome(command, CLUSTER_FORMAT),
                     "All members run version %s, and the cluster uses format %d.", QSM_VERSION, CLUSTER_FORMAT);
}

const Verb upgrade_verbs[] = {
    {"restart", 0, restart},
    {"restarted", 2, restarted},
    {"upgrade finalize", 0, finalize},
    {VERB_PREVIEW_UPGRADE, 0, preview},
    {0},
};
