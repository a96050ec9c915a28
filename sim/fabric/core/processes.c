#include "fabric/core/processes.h"

#include "fabric/core/core.h"

struct FabProcess {
    Fab *fab;
    char *name;
    bool is_model;
    FabBreach *breaches[FAB_RULE_COUNT];
};

typedef struct {
    GQueue processes, breaches; /* Oldest first. */
} Ledger;

static void breach_free(void *breach)
{
    g_free(((FabBreach *)breach)->why);
    g_free(breach);
}

static void process_free(void *process)
{
    g_free(((FabProcess *)process)->name);
    g_free(process);
}

static void ledger_clear(void *ledger)
{
    g_queue_clear_full(&((Ledger *)ledger)->processes, process_free);
    g_queue_clear_full(&((Ledger *)ledger)->breaches, breach_free);
}

static Ledger *ledger_of(const Fab *fab)
{
    return fab_part(fab, FAB_PART_PROCESSES, sizeof(Ledger), ledger_clear);
}

FabProcess *fab_process_new(Fab *fab, const char *name)
{
    FabProcess *process = g_new(FabProcess, 1);

    *process = (FabProcess){.fab = fab, .name = g_strdup(name)};
    g_queue_push_tail(&ledger_of(fab)->processes, process);
    return process;
}

FabProcess *fab_process_find(Fab *fab, const char *name)
{
    for (GList *link = ledger_of(fab)->processes.head; link; link = link->next)
        if (g_str_equal(fab_process_name(link->data), name))
            return link->data;
    return fab_process_new(fab, name);
}

FabProcess *fab_model_process(Fab *fab, const char *name)
{
    FabProcess *process = fab_process_new(fab, name);

    process->is_model = true;
    return process;
}

bool fab_process_is_model(const FabProcess *process)
{
    return process->is_model;
}

Fab *fab_process_fabric(const FabProcess *process)
{
    return process->fab;
}

const char *fab_process_name(const FabProcess *process)
{
    return process->name;
}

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
        *breach = (FabBreach){process, rule, fab_now(process->fab), 0, g_strdup_vprintf(format, arguments)};
        va_end(arguments);
        process->breaches[rule] = breach;
        g_queue_push_tail(&ledger_of(process->fab)->breaches, breach);
    }
    process->breaches[rule]->count++;
}

unsigned fab_breach_count(const Fab *fab)
{
    return ledger_of(fab)->breaches.length;
}

const FabBreach *fab_breach_at(const Fab *fab, unsigned index)
{
    return g_queue_peek_nth(&ledger_of(fab)->breaches, index);
}

const FabBreach *fab_breach_find(const FabProcess *process, FabRule rule)
{
    return process->breaches[rule];
}

void fab_breaches_clear(Fab *fab)
{
    for (FabBreach *breach; (breach = g_queue_pop_head(&ledger_of(fab)->breaches)); breach_free(breach))
        ((FabProcess *)breach->process)->breaches[breach->rule] = NULL;
}
