/* fabric/breach.h: the rules of the kernel, the hardware and the hosts that processes have broken. */
#pragma once
#include "fabric/client.h"

typedef enum {
    FAB_RULE_REQUEST_TIMEOUT,
    FAB_RULE_RESPONSE_TIMEOUT,
    FAB_RULE_SET_RETRIES,
    FAB_RULE_TID_IN_FLIGHT,
    FAB_RULE_REPLY_TID,
    FAB_RULE_REPLY_ADDRESS,
    FAB_RULE_TABLE_FORMAT,
    FAB_RULE_SA_GAP,
    FAB_RULE_BUSY,
    FAB_RULE_HEADER_SIZE,
    FAB_RULE_DIRECTED_ROUTE,
    FAB_RULE_OTHER_PORT,
    FAB_RULE_COPIED_FIELD,
    FAB_RULE_EARLY_ACTIVE,
    FAB_RULE_LINK_MISMATCH,
    FAB_RULE_LIVE_LINK_CHANGE,
    FAB_RULE_BAD_LID,
    FAB_RULE_DUPLICATE_LID,
    FAB_RULE_BEYOND_CAP,
    FAB_RULE_NO_CAPABILITY,
    FAB_RULE_STALE_TABLES,
    FAB_RULE_PKEY_SLOT_REUSED,
    FAB_RULE_SECRET_SHOWN,
    FAB_RULE_COUNT
} FabRule;

/* One for each process and rule. The time and the sentence are those of the first offence. */
typedef struct {
    const FabProcess *process;
    FabRule rule;
    int64_t at_us;
    uint64_t count;
    char *why;
} FabBreach;

const char *fab_rule_name(FabRule rule);
unsigned fab_breach_count(const Fab *fab);
const FabBreach *fab_breach_at(const Fab *fab, unsigned index);            /* Oldest first. */
const FabBreach *fab_breach_find(const FabProcess *process, FabRule rule); /* NULL if it has kept the rule. */
void fab_breaches_clear(Fab *fab);
