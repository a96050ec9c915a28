/* qsmctl/commands.h: the tables of commands. They drive the command line and --help. */
#pragma once
#include <stdint.h>

#include "command/request.h"
#include "qsmctl/result.h"

typedef struct Command Command;

/* A command line, understood. */
typedef struct {
    const Command *command;
    Pb__Request *request; /* With the command's words, operands and options. */
    char *socket;
    int64_t timeout_ms;
    gboolean wants_json;
} Invocation;

struct Command {
    const char *words;
    /* What may follow them: options as [--dry-run], [--to NAME], [--to NAME]... or [-F FILE], and operands as NAME,
     * [NAME], NAME... or [NAME...]. An option has a value in every command that takes it, or in none. */
    const char *usage;
    unsigned timeout_s;
    Result (*run)(const Invocation *invocation);
    void (*print)(const Result *result); /* For the daemon's answer. NULL: result_print_text(). */
    const char *help, *examples;         /* An example on each line, without "qsmctl". */
};

/* Each family is a file, and ends with a command that has no words. commands.c lists the families. */
extern const Command role_commands[], member_commands[], upgrade_commands[], backup_commands[], policy_commands[],
    offline_commands[], fabric_commands[], listing_commands[], watch_commands[];

GPtrArray *commands_list(void);                   /* Of every Command. */
Result command_ask(const Invocation *invocation); /* Sends the request as it is. */
