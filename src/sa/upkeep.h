/* sa/upkeep.h: keeps the SA's records in line with the policy, the fabric and the time, at the cost of what has
 * changed. The Sa owns it. */
#pragma once
#include "sa/cleanup.h"

typedef struct {
    Cleanup cleanup;
    uint8_t partitions[(PKEY_BASE + 1) / 8]; /* A bit for each that changed, or still lacks a configured group. */
    bool has_partitions;                     /* They are to be looked at in the next batch. */
    bool has_everything;
    bool lacks_groups;
} Upkeep;

void upkeep_init(Upkeep *upkeep);
void upkeep_clear(Upkeep *upkeep);

void upkeep_note_everything(Upkeep *upkeep);
void upkeep_note(Upkeep *upkeep, const Subnet *subnet, const DbView *next); /* Before the subnet follows `next`. */

int64_t upkeep_due_ms(const Upkeep *upkeep, const Subnet *subnet); /* INT64_MIN if it has work now. */
void upkeep_run(Upkeep *upkeep, const Subnet *subnet, int64_t now_ms, Ledger *ledger);
