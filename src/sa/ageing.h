/* sa/ageing.h: ends the memberships that hosts forget when they are told to register again. They do not leave
 * those groups, so a port that renews some memberships loses the others. Nothing here is replicated. The Sa owns it. */
#pragma once
#include "sa/ledger.h"
#include "sa/subnet.h"

enum { AGEING_MS = 10 * 60 * 1000 };

typedef struct {
    int64_t due_ms; /* NEVER unless it is watching. */
    Tally *joined;  /* By port or alias: the groups that it has joined or renewed. */
    Tally *ports;   /* By port or alias: what is known of it. */
    unsigned ended; /* Memberships, in the slices so far. */
} Ageing;

void ageing_init(Ageing *ageing);
void ageing_clear(Ageing *ageing);
void ageing_restart(Ageing *ageing, int64_t now_ms, bool watches); /* With each tenure. */

/* Call these before and after the subnet follows a view. */
void ageing_prepare(Ageing *ageing, const Subnet *subnet, const DbView *next);
void ageing_follow(Ageing *ageing, const Subnet *subnet, int64_t now_ms, const DbView *before);
void ageing_note_join(Ageing *ageing, uint64_t guid, Gid mgid, bool is_renewal);

void ageing_run(Ageing *ageing, const Subnet *subnet, int64_t now_ms, Ledger *ledger);
