/* The commands about members and who is master. */
#include "qsmctl/client.h"
#include "qsmctl/commands.h"
#include "qsmctl/status.h"

static Result run_wait_up(const Invocation *invocation)
{
    return client_keep_asking(invocation->socket, invocation->request, invocation->timeout_ms);
}

static Result run_trace(const Invocation *invocation)
{
    const char *state = invocation->request->operands[0];

    if (!g_str_equal(state, "on") && !g_str_equal(state, "off"))
        return result_new(EXIT_USAGE, "\"%s\" is neither on nor off; usage: qsmctl trace on|off", state);
    return command_ask(invocation);
}

const Command role_commands[] = {
    {"status", "", 5, command_ask, status_print, "Show the members and the fabric", "status --json"},
    {"wait-up", "", 300, run_wait_up, NULL, "Wait for the daemon, and until the subnet is up", "wait-up --timeout 60"},
    {"failover", "[--to NAME]", 60, command_ask, NULL, "Move the master's role; returns when the new one serves",
     "failover --to sm2"},
    {"trace", "on|off", 60, run_trace, NULL, "Log every MAD of this member, with keys masked", "trace on"},
    {0},
};
