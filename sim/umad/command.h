/* umad/command.h: one console line, split into words, as the commands see it. */
#pragma once
#include "umad/writers.h"

typedef struct {
    Fab *fab;
    const Writers *writers;
    char **words;     /* Those that have not been read yet. */
    GPtrArray *nodes; /* What the first argument names, for commands that take a target. */
    FabPort *port;    /* NULL if the target has no port number. */
    GString *output;
    GError **error;
} Command;

/* Those that return a bool set the error if it is false. */
bool next_number(Command *command, uint64_t most, uint64_t *number);
bool optional_number(Command *command, uint64_t most, uint64_t *number);
bool next_choice(Command *command, const char *const *choices, unsigned *choice);
/* The rest of the line is NAME=NUMBER words. `values` has a slot for each name. */
bool read_fields(Command *command, const char *const *names, uint64_t most, uint64_t *values);
bool is_finished(const Command *command);
/* NODE, NODE[PORT], or a pattern with * and ?. */
bool read_target(Command *command, GPtrArray *nodes, FabPort **port);
/* The named port, or else every outer port of the named nodes. The caller frees it. */
GPtrArray *target_ports(const Command *command);

/* show.c */
bool show_breaches(Command *command);
bool show_ports(Command *command);
bool show_hosts(Command *command);
bool show_summary(Command *command);
bool show_verdict(Command *command);
bool show_writers(Command *command);
