/* The commands about members and who is master. */
#include <stdlib.h>
#include <unistd.h>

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

static Result run_recover(const Invocation *invocation)
{
    char answer[8] = "yes\n";

    if (!request_text(invocation->request, "trust-policy") && !request_text(invocation->request, "force")) {
        if (!isatty(STDIN_FILENO))
            return result_new(EXIT_FAILURE, "Refused: there is no terminal to ask on. Whatever only the other members "
                                            "have will be lost; add --force if they are gone for good.");
        fputs("Whatever only the other members have will be lost. Type yes if they are gone for good: ", stderr);
        if (!fgets(answer, sizeof answer, stdin))
            answer[0] = 0;
    }
    return g_str_equal(answer, "yes\n") ? command_ask(invocation) : result_new(EXIT_FAILURE, "Nothing was changed.");
}

const Command role_commands[] = {
    {"status", "[--fabric]", 5, status_run, status_print,
     "Show the members and the fabric; with --fabric, a critical fault also makes it exit 1",
     "status\nstatus --fabric\nstatus --json"},
    {"wait-up", "", 300, run_wait_up, NULL, "Wait for the daemon, and until the fabric has what the policy says",
     "wait-up --timeout 60"},
    {"failover", "[--to NAME]", 60, command_ask, NULL, "Move the master's role; returns when the new one serves",
     "failover\nfailover --to sm2"},
    {"drain", "NAME", 60, command_ask, NULL, "Keep the role away from a member; returns when it is not master",
     "drain sm1"},
    {"undrain", "NAME", 60, command_ask, NULL, "Let a member be master again", "undrain sm1"},
    {"pause", "", 60, command_ask, NULL, "Leave the role with a live master, whatever the priorities", "pause"},
    {"resume", "", 60, command_ask, NULL, "Let the role follow the priorities again", "resume"},
    {"priority", "NAME NUMBER", 60, command_ask, NULL, "Change a member's priority until it restarts",
     "priority sm2 15"},
    {"ok-to-stop", "NAME", 5, command_ask, NULL, "Exit 0 if there would still be a master and a quorum without it",
     "ok-to-stop sm2"},
    {"recover", "[--force] [--trust-policy]", 60, run_recover, NULL,
     "Go on alone when the quorum is lost for good (--force asks no question), or apply a policy that is in doubt",
     "recover --trust-policy\nrecover --force"},
    {"trace", "on|off", 60, run_trace, NULL, "Log every MAD of this member, with keys masked", "trace on"},
    {0},
};
