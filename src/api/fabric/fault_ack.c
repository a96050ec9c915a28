/* The verb that acknowledges a fault of the fabric. */
#include "api/command.h"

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

static int64_t recorded_until(const Role *role, Acknowledgement order)
{
    g_autoptr(GHashTable) all = db_acknowledgements_get(role_committed_view(role), role_unix_ms(role));

    return acknowledged_until(all, order.id, order.former_id);
}

/* The acknowledgement of a fault that has ended can still be changed. */
static GBytes *begin(Commands *commands, Command *command, uint32_t id, int64_t duration_ms)
{
    const Fault *fault = faults_find(commands->report->faults, id);
    GBytes *reply = NULL;

    if (!command_is_for_holder(commands, command, &reply))
        return reply;
    command->acknowledgement = (Acknowledgement){fault ? fault->id : id, fault ? fault->former_id : 0,
                                                 duration_ms ? role_unix_ms(commands->role) + duration_ms : 0};
    if (!fault && !recorded_until(commands->role, command->acknowledgement))
        return reply_new(EXIT_REFUSED, NULL, "No fault has the id \"%s\"; qsmctl status lists them.",
                         command->request->operands[0]);
    command->has_begun = role_acknowledge(commands->role, command->acknowledgement);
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
    if (recorded_until(commands->role, command->acknowledgement) != command->acknowledgement.until_unix_ms)
        return reply_unknown_if_overdue(command);
    return duration_ms ? reply_new(EXIT_DONE, NULL, "Fault %s is acknowledged for %s.", name, time)
                       : reply_new(EXIT_DONE, NULL, "Fault %s is not acknowledged.", name);
}

const Verb fault_verbs[] = {{"fault ack", 2, acknowledge}, {0}};
