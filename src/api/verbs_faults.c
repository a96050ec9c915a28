/* The verb that acknowledges a fault of the fabric. */
#include "api/command.h"
#include "ha/faults.h"

enum { MAX_DAYS = 365, DAY_S = 86400 };

/* -1 if it is none. */
static int64_t duration_ms_of(const char *text)
{
    static const char units[] = "smhd";
    static const unsigned seconds[] = {1, 60, 3600, DAY_S};
    size_t digits = strspn(text, "0123456789");
    g_autofree char *number = g_strndup(text, digits);
    const char *unit = strlen(text) == digits + 1 ? strchr(units, text[digits]) : NULL;
    guint64 count;

    if (g_str_equal(text, "0"))
        return 0;
    if (!unit || !g_ascii_string_to_unsigned(number, 10, 0, MAX_DAYS * DAY_S / seconds[unit - units], &count, NULL))
        return -1;
    return (int64_t)(count * seconds[unit - units] * 1000);
}

static bool is_reported(const FabricReport *report, uint32_t id)
{
    for (unsigned i = 0; i < report->marks->len; i++)
        if (g_array_index(report->marks, FaultMark, i).id == id)
            return true;
    return false;
}

static GBytes *begin(Commands *commands, Command *command, uint32_t id, int64_t duration_ms)
{
    GBytes *reply = NULL;

    if (!command_is_for_holder(commands, command, &reply))
        return reply;
    if (!is_reported(commands->report, id) && !faults_acknowledged_until(commands->role, id))
        return reply_new(EXIT_REFUSED, NULL, "No fault has the id \"%s\"; qsmctl status lists them.",
                         command->request->operands[0]);
    if (duration_ms && !faults_has_room(commands->role, id))
        return reply_new(EXIT_REFUSED, NULL, "Refused: %d faults are acknowledged already; end one with the time 0.",
                         MAX_ACKNOWLEDGEMENTS);
    command->has_begun = faults_acknowledge(commands->role, id, duration_ms, &command->until_unix_ms);
    return command->has_begun ? NULL : reply_unknown_if_overdue(command);
}

static GBytes *acknowledge(Commands *commands, Command *command)
{
    const char *name = command->request->operands[0], *time = command->request->operands[1];
    uint32_t id = fault_id_parse(name);
    int64_t duration_ms = duration_ms_of(time);

    if (duration_ms < 0)
        return reply_new(EXIT_REFUSED, NULL, "\"%s\" is no time; use one like 30m, 12h or 7d, up to %dd, or 0.", time,
                         MAX_DAYS);
    GBytes *reply = command->has_begun ? NULL : begin(commands, command, id, duration_ms);

    if (!command->has_begun)
        return reply;
    if (faults_acknowledged_until(commands->role, id) != command->until_unix_ms)
        return reply_unknown_if_overdue(command);
    return duration_ms ? reply_new(EXIT_DONE, NULL, "Fault %s is acknowledged for %s.", name, time)
                       : reply_new(EXIT_DONE, NULL, "Fault %s is not acknowledged.", name);
}

const Verb fault_verbs[] = {{"fault ack", 2, acknowledge}, {0}};
