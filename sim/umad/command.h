/* umad/command.h: one console line, split into words, as the commands see it. */
#pragma once
#include "fabric/fabric.h"

typedef struct {
    Fab *fab;
    char **words;     /* Those that have not been read yet. */
    GPtrArray *nodes; /* What the first argument names, for commands that take a target. */
    FabPort *port;    /* NULL if the target has no port number. */
    GString *output;
    GError **error;
} Command;

bool show_breaches(Command *command);
bool show_ports(Command *command);
bool show_hosts(Command *command);
bool show_summary(Command *command);
bool show_verdict(Command *command);
