/* sm/lids.h: which port gets which LIDs. A pure function of what is found and what is remembered. */
#pragma once
#include "db/view.h"

/* It counts only if there are too few LIDs for all. */
typedef enum {
    LID_RANK_HOST,
    LID_RANK_MANAGER, /* It gets a free one before the hosts. Any host can claim this rank. */
    LID_RANK_VITAL,   /* The fabric depends on it, so if none is free it takes a host's. */
} LidRank;

typedef struct {
    uint64_t guid;
    uint16_t found; /* What the port has now. */
    bool is_live;   /* Traffic may be using that. */
    uint8_t lmc;
    uint16_t lid; /* The result: 0 if none is left. */
    LidRank rank;
} LidRequest;

/* Gives each port of the fabric a base LID, with its whole range at or below `last_lid`, and updates the LID records.
 * New LIDs rise in the order of `requests`. A port that is not listed becomes absent as of sweep `number`; it keeps its
 * LID until no other is free (a member's port even then), or a live port is found to be using it, or its heir
 * (db/heirs.h) comes. */
void lids_assign(DbBatch *batch, LidRequest *requests, unsigned count, uint16_t last_lid, uint64_t number);
