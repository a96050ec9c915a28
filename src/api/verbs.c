#include "api/cluster/status.h"
#include "api/command.h"

static const Verb *const families[] = {role_verbs, fault_verbs, upgrade_verbs, member_verbs, fabric_verbs, watch_verbs};

GBytes *reply_no_master(const Commands *commands)
{
    g_autofree char *why = status_why_no_master(commands->role, commands->cluster);

    return reply_new(EXIT_NO_MASTER, NULL, "No master: %s.", why);
}

GBytes *verb_advance(Commands *commands, Command *command)
{
    const Pb__Request *request = command->request;

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const Verb *verb = families[i]; verb->name; verb++)
            if (g_str_equal(verb->name, request->verb) && request->n_operands >= verb->operands)
                return verb->advance(commands, command);
    return editor_verb_advance(commands, command);
}
