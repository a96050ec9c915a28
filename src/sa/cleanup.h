/* sa/cleanup.h: takes from ports that have left the fabric, or lost a P_Key, what they can no longer hold. It works in
 * slices, and the ports take turns, so one with many groups holds up nobody. The Upkeep owns it.
 *
 * Each record is judged when its turn comes. So a port that is back by then keeps it. */
#pragma once
#include "sa/ledger.h"

typedef struct {
    GQueue chores;
    GHashTable *by_guid; /* It owns them. */
} Cleanup;

void cleanup_init(Cleanup *cleanup);
void cleanup_clear(Cleanup *cleanup);

void cleanup_note_port(Cleanup *cleanup, uint64_t guid);
void cleanup_note_all_ports(Cleanup *cleanup, const Subnet *subnet, const Ledger *ledger); /* That hold anything. */

static inline bool cleanup_is_due(const Cleanup *cleanup)
{
    return cleanup->chores.length > 0;
}

void cleanup_run(Cleanup *cleanup, const Subnet *subnet, Ledger *ledger); /* One slice, at the start of a batch. */
