/* qsmctl/commands.h: the table of commands. It drives the command line and --help. */
#pragma once
#include <stdint.h>

#include "qsmctl/result.h"

typedef struct Command Command;

/* A command line, understood. */
typedef struct {
    const Command *command;
    char *operand, *socket, *to;
    int64_t timeout_ms;
    gboolean is_dry_run, wants_json;
} Invocation;

/* Options that only some commands take. */
enum { TAKES_TO = 1, TAKES_DRY_RUN = 2 };

struct Command {
    const char *words;
    const char *operand; /* Its placeholder, or NULL for none. */
    unsigned takes;
    unsigned timeout_s;
    Result (*run)(const Invocation *invocation);
    void (*print)(const Result *result); /* For the daemon's answer. NULL: result_print_text(). */
    const char *help, *example;
};

extern const Command commands[]; /* Ends with one that has no words. */
