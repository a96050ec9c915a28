#include "fabric/state.h"

const char *fab_rule_name(FabRule rule)
{
    static const char *const names[FAB_RULE_COUNT] = {
        [FAB_RULE_REQUEST_TIMEOUT] = "request-timeout",
        [FAB_RULE_RESPONSE_TIMEOUT] = "response-timeout",
        [FAB_RULE_SET_RETRIES] = "set-retries",
        [FAB_RULE_TID_IN_FLIGHT] = "tid-in-flight",
        [FAB_RULE_REPLY_TID] = "reply-tid",
        [FAB_RULE_REPLY_ADDRESS] = "reply-address",
        [FAB_RULE_TABLE_FORMAT] = "table-format",
        [FAB_RULE_SA_GAP] = "sa-gap",
        [FAB_RULE_BUSY] = "busy",
        [FAB_RULE_HEADER_SIZE] = "header-size",
        [FAB_RULE_DIRECTED_ROUTE] = "directed-route",
        [FAB_RULE_OTHER_PORT] = "other-port",
        [FAB_RULE_COPIED_FIELD] = "copied-field",
        [FAB_RULE_EARLY_ACTIVE] = "early-active",
        [FAB_RULE_LINK_MISMATCH] = "link-mismatch",
        [FAB_RULE_LIVE_LINK_CHANGE] = "live-link-change",
        [FAB_RULE_BAD_LID] = "bad-lid",
        [FAB_RULE_DUPLICATE_LID] = "duplicate-lid",
        [FAB_RULE_BEYOND_CAP] = "beyond-cap",
        [FAB_RULE_NO_CAPABILITY] = "no-capability",
        [FAB_RULE_STALE_TABLES] = "stale-tables",
        [FAB_RULE_PKEY_SLOT_REUSED] = "pkey-slot-reused",
        [FAB_RULE_SECRET_SHOWN] = "secret-shown",
    };

    return names[rule];
}

void fab_blame(FabProcess *process, FabRule rule, const char *format, ...)
{
    if (!process || process->is_model)
        return;
    if (!process->breaches[rule]) {
        FabBreach *breach = g_new(FabBreach, 1);
        va_list arguments;

        va_start(arguments, format);
        *breach = (FabBreach){process, rule, process->fab->now_us, 0, g_strdup_vprintf(format, arguments)};
        va_end(arguments);
        process->breaches[rule] = breach;
        g_ptr_array_add(process->fab->breaches, breach);
    }
    process->breaches[rule]->count++;
}

void fab_breach_free(void *breach)
{
    g_free(((FabBreach *)breach)->why);
    g_free(breach);
}

unsigned fab_breach_count(const Fab *fab)
{
    return fab->breaches->len;
}

const FabBreach *fab_breach_at(const Fab *fab, unsigned index)
{
    return fab->breaches->pdata[index];
}

const FabBreach *fab_breach_find(const FabProcess *process, FabRule rule)
{
    return process->breaches[rule];
}

void fab_breaches_clear(Fab *fab)
{
    for (unsigned i = 0; i < fab->processes->len; i++) {
        FabProcess *process = fab->processes->pdata[i];

        memset(process->breaches, 0, sizeof process->breaches);
    }
    g_ptr_array_set_size(fab->breaches, 0);
}
