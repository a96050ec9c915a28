#include "umad/command.h"

#include "base/error.h"

#include <string.h>

static const char *next_word(Command *command)
{
    return *command->words ? *command->words++ : "";
}

static bool parse_number(Command *command, const char *text, uint64_t most, uint64_t *number)
{
    char *end = NULL;

    *number = g_ascii_strtoull(text, &end, 0);
    return (g_ascii_isdigit(*text) && !*end && *number <= most) ||
           error_set(command->error, "\"%s\" is not allowed here; use a number from 0 to %" G_GUINT64_FORMAT, text,
                     most);
}

bool next_number(Command *command, uint64_t most, uint64_t *number)
{
    return parse_number(command, next_word(command), most, number);
}

bool optional_number(Command *command, uint64_t most, uint64_t *number)
{
    return !*command->words || next_number(command, most, number);
}

bool next_choice(Command *command, const char *const *choices, unsigned *choice)
{
    const char *word = next_word(command);

    for (*choice = 0; choices[*choice]; ++*choice)
        if (g_ascii_strcasecmp(word, choices[*choice]) == 0)
            return true;
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    return error_set(command->error, "\"%s\" is not allowed here; use one of: %s", word, all);
}

bool read_fields(Command *command, const char *const *names, uint64_t most, uint64_t *values)
{
    while (*command->words) {
        g_auto(GStrv) parts = g_strsplit(next_word(command), "=", 2);
        Command pair = {.words = parts, .error = command->error};
        unsigned index = 0;

        if (!next_choice(&pair, names, &index) || !next_number(&pair, most, &values[index]))
            return false;
    }
    return true;
}

bool is_finished(const Command *command)
{
    return !*command->words || error_set(command->error, "\"%s\" is one word too many; see Help", *command->words);
}

bool read_target(Command *command, GPtrArray *nodes, FabPort **port)
{
    const char *word = next_word(command), *bracket = g_str_has_suffix(word, "]") ? strrchr(word, '[') : NULL;
    g_autofree char *name = g_strndup(word, bracket ? (size_t)(bracket - word) : strlen(word));
    FabNode *node = fab_node(command->fab, name);
    uint64_t number = 0;

    if (node)
        g_ptr_array_add(nodes, node);
    for (unsigned i = 0; !node && !bracket && i < fab_node_count(command->fab); i++)
        if (g_pattern_match_simple(name, fab_node_name(fab_node_at(command->fab, i))))
            g_ptr_array_add(nodes, fab_node_at(command->fab, i));
    if (nodes->len == 0)
        return error_set(command->error, "no node is called \"%s\"; Dump \"*\" lists them", name);
    if (!bracket)
        return true;
    g_autofree char *digits = g_strndup(bracket + 1, strlen(bracket) - 2);
    if (!parse_number(command, digits, fab_node_port_count(node), &number))
        return false;
    *port = fab_port(node, (unsigned)number);
    return *port || error_set(command->error, "\"%s\" has no port 0; its ports start at 1", name);
}

GPtrArray *target_ports(const Command *command)
{
    GPtrArray *ports = g_ptr_array_new();

    if (command->port)
        g_ptr_array_add(ports, command->port);
    for (unsigned i = 0; !command->port && i < command->nodes->len; i++)
        for (unsigned number = 1; number <= fab_node_port_count(command->nodes->pdata[i]); number++)
            g_ptr_array_add(ports, fab_port(command->nodes->pdata[i], number));
    return ports;
}
