/* qsmctl/help.h: what --help prints. The manual page and the shell's completion are made from the whole of it. */
#pragma once
#include "qsmctl/commands.h"

/* `words` are those on the command line, or NULL. They choose one command, a family such as "partition", or all. */
void help_print(GOptionContext *context, const GPtrArray *commands, char **words);
