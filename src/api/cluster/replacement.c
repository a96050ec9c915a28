#include "api/cluster/replacement.h"

#include "config/cluster_list.h"
#include "ha/seats.h"

enum { RETRY_MS = 200 };

/* The old one goes first: it is often dead, and would make the quorum harder to reach. */
static void begin_step(Commands *commands, Command *command)
{
    ReplacementStep step = command->replacement.step;
    char **operands = command->request->operands;
    Pb__Request *request = request_new(step == REPLACEMENT_REMOVE ? "member remove" : "member add");

    request_add_operand(request, operands[step != REPLACEMENT_REMOVE]);
    if (step == REPLACEMENT_CHECK)
        request_add(request, "replacing", operands[0], NULL);
    command->replacement.awaits_answer = true;
    command->outlives_client = step != REPLACEMENT_CHECK;
    command_delegate(commands, command, request);
}

/* A member that keeps its name is told from its predecessor by its address, and by not voting yet. */
static bool is_seated_already(const Commands *commands, const Command *command)
{
    const char *old = command->request->operands[0];
    int seat = cluster_find(commands->cluster, old);
    ClusterMember newcomer;

    return cluster_entry_parse("", command->request->operands[1], &newcomer, NULL) && g_str_equal(newcomer.name, old) &&
           command_is_member(commands, &newcomer) && role_voters(commands->role) &&
           !(role_voters(commands->role) >> seat & 1);
}

static GBytes *unfinished(const Command *command, const char *why)
{
    return reply_new(EXIT_UNKNOWN, NULL, "The replacement of %s is not finished; run the command again. %s",
                     command->request->operands[0], why);
}

static GBytes *take_answer(Commands *commands, Command *command)
{
    g_autoptr(GBytes) answer = g_steal_pointer(&command->answer);
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, answer);
    Replacement *replacement = &command->replacement;

    replacement->awaits_answer = false;
    if (reply->exit_status == EXIT_DONE && replacement->step == REPLACEMENT_ADD)
        return reply_new(EXIT_DONE, json_loads(reply->json, 0, NULL), "%s is removed. %s",
                         command->request->operands[0], reply->message);
    if (replacement->step == REPLACEMENT_REMOVE)
        replacement->may_have_changed |= reply->exit_status == EXIT_DONE || reply->exit_status == EXIT_UNKNOWN;
    if (reply->exit_status == EXIT_DONE) {
        replacement->step++;
        return NULL;
    }
    if (!replacement->may_have_changed)
        return g_steal_pointer(&answer);
    command->rest_until_ms = commands->now_ms + RETRY_MS;
    return command->rest_until_ms >= command->deadline_ms ? unfinished(command, reply->message) : NULL;
}

GBytes *replacement_advance(Commands *commands, Command *command)
{
    Replacement *replacement = &command->replacement;
    const char *old = command->request->operands[0];

    if (!command->has_begun && is_seated_already(commands, command))
        replacement->step = REPLACEMENT_ADD;
    command->has_begun = true;

    GBytes *reply = command->answer ? take_answer(commands, command) : NULL;

    if (reply)
        return reply;
    if (command->is_overdue)
        return unfinished(command, "See qsmctl status.");
    if (replacement->step == REPLACEMENT_AWAIT_VACANCY && cluster_find(commands->cluster, old) < 0)
        replacement->step++;
    if (replacement->step != REPLACEMENT_AWAIT_VACANCY && !replacement->awaits_answer &&
        commands->now_ms >= command->rest_until_ms)
        begin_step(commands, command);
    return NULL;
}
