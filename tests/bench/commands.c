#include "bench/commands.h"

#include "base/error.h"
#include "bench/caller.h"
#include "umad/console.h"

static Caller asker;

static void note_answer(Caller *caller, const struct umad_sa_packet *answer, size_t length G_GNUC_UNUSED)
{
    g_string_append_printf(caller->reports, "answer %04x ", be16toh(answer->mad_hdr.status));
    append_hex(caller->reports, answer->data, sizeof answer->data);
}

static bool ask(Command *command)
{
    enum { OWN_QP = 77 };
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    uint64_t method, attribute, mask;
    uint8_t data[UMAD_LEN_SA_DATA];
    FabPort *port = NULL;
    size_t size = 0;

    if (!read_target(command, nodes, &port) || !next_number(command, UINT8_MAX, &method) ||
        !next_number(command, UINT16_MAX, &attribute) || !next_number(command, UINT64_MAX, &mask))
        return false;
    if (!port || !*command->words || (asker.port && asker.port != port))
        return error_set(command->error, "Ask needs a record, and the same port each time");
    for (const char *hex = *command->words; hex[0] && hex[1] && size < sizeof data; hex += 2)
        data[size++] = (uint8_t)(g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1]));
    if (!asker.port)
        caller_init(&asker, command->fab, port, OWN_QP);
    caller_ask(&asker, (uint8_t)method, (uint16_t)attribute, mask, data, size, note_answer);
    return true;
}

static bool show_heard(Command *command)
{
    if (asker.port)
        g_string_append(command->output, asker.reports->str);
    return true;
}

bool sa_console_run(Fab *fab, const Writers *writers, const char *line, GString *output, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(Command *command);
    } commands[] = {{"Storm", storm_start},
                    {"Calm", storm_calm},
                    {"Progress", storm_show_progress},
                    {"Reach", storm_show_reach},
                    {"Tables", tables_start},
                    {"Timings", tables_show_timings},
                    {"Ask", ask},
                    {"Heard", show_heard}};
    g_auto(GStrv) words = g_strsplit(line, " ", 0);

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_strcmp0(words[0], commands[i].name) == 0)
            return commands[i].run(&(Command){.fab = fab, .words = words + 1, .output = output, .error = error});
    return console_run(fab, writers, line, output, error);
}
