/* raft/lineage.h: which cluster a data folder belongs to: its founders, and the recoveries since. No state. */
#pragma once
#include "consensus.pb-c.h"
#include "raft/store.h"

unsigned lineage_count_founders(const Lineage *lineage);
bool lineage_is_same(const Lineage *a, const Lineage *b);
bool lineage_succeeds(const Lineage *later, const Lineage *earlier); /* It came from that one by recovery. */
void lineage_advance(Lineage *lineage, uint64_t random);

/* The result points into `lineage`. */
Pb__LogRecoveries lineage_pack_recoveries(Lineage *lineage);
void lineage_unpack_recoveries(Lineage *lineage, const Pb__LogRecoveries *recoveries); /* NULL if there were none. */
