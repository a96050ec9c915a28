#include "qsmctl/commands.h"

#include "qsmctl/client.h"

static const Command *const families[] = {role_commands,    member_commands, upgrade_commands,
                                          backup_commands,  policy_commands, fabric_commands,
                                          listing_commands, watch_commands,  offline_commands};

GPtrArray *commands_list(void)
{
    GPtrArray *commands = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const Command *command = families[i]; command->words; command++)
            g_ptr_array_add(commands, (void *)command);
    return commands;
}

Result command_ask(const Invocation *invocation)
{
    return client_ask(invocation->socket, invocation->request, invocation->timeout_ms);
}
