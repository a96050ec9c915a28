/* The verbs about routes and links. They all go to the master's inquirer. */
#include "api/command.h"

enum { MASTER_PATIENCE_MS = 5000 }; /* Enough for a failover. */

static void send_to_inquirer(Commands *commands, Command *command)
{
    Pb__Request request = *command->request;

    request.timeout_ms = (uint32_t)(command->deadline_ms - commands->now_ms);
    g_autoptr(GBytes) packed = message_pack(&request.base);

    command->has_begun = true;
    commands->hooks.inquire(commands->hooks.user, command->id, packed);
}

static GBytes *inquire(Commands *commands, Command *command)
{
    int holder = role_holder(commands->role), self = (int)commands->cluster->self;
    int64_t waited_ms = command_waited_ms(commands, command);

    if (command->answer)
        return g_steal_pointer(&command->answer);
    if (command->is_overdue && command->has_begun)
        return reply_new(EXIT_UNKNOWN, NULL, "The master has not finished yet; see qsmctl status, or raise --timeout.");
    if (command->has_begun)
        return NULL;
    if (holder != self && (command->from_member != NOBODY || (holder < 0 && waited_ms >= MASTER_PATIENCE_MS)))
        return reply_no_master(commands);
    if (command->is_overdue)
        return holder < 0 ? reply_no_master(commands)
                          : reply_new(EXIT_REFUSED, NULL, "The subnet is not up yet; see qsmctl status.");
    if (holder >= 0 && holder != self)
        command_forward(commands, command, holder);
    else if (holder == self && commands->report->is_up && commands->report->epoch)
        send_to_inquirer(commands, command);
    return NULL;
}

const Verb fabric_verbs[] = {
    {"path", 2, inquire},         {"sweep", 0, inquire},         {"reroute", 0, inquire},
    {"verify", 0, inquire},       {"fault dismiss", 1, inquire}, {"port isolate", 1, inquire},
    {"port release", 1, inquire}, {"lids import", 1, inquire},   {0},
};
