/* qsmctl/invocation.h: from the command line to an Invocation. */
#pragma once
#include "qsmctl/commands.h"

/* `arguments` are as main() gets them. --help and --version print and exit. Any error is one of usage. */
bool invocation_parse(char **arguments, Invocation *invocation, GError **error);
void invocation_clear(Invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)
