/* model/pkey_table.h: at which index of a table each key stands. Pure functions. */
#pragma once
#include "model/pkey_grants.h"

typedef struct {
    uint16_t *keys; /* Free slots are 0. */
    unsigned size;
    GArray *freed;         /* uint16_t: the free slots that once held a key, oldest first. NULL if no index matters. */
    const uint16_t *homes; /* The key that each slot last held, or NULL. */
    bool default_takes_index0; /* Unless another key asks for it. Otherwise the default key is not moved there. */
} PkeyTable;

/* Turns the table into one that holds `wanted`. Queue pairs refer to indexes, so a key that stays keeps its own, one
 * that returns gets its home, and a slot that was freed is reused last. Returns false if not all fit within `room`
 * keys: the default key and those already held then come first. */
bool pkey_table_arrange(const PkeyTable *table, unsigned room, const GArray *wanted);

/* Makes each key's slot its home, and its only one. A slot that is free stays the home of the key that it last held. */
void pkey_table_note_homes(const uint16_t *keys, unsigned size, uint16_t *homes);

/* The table to write between `found` and `planned`: it has lost all that is taken away, and gained no new right. */
void pkey_table_withdraw(const uint16_t *found, const uint16_t *planned, unsigned size, uint16_t *between);

int pkey_table_find(const uint16_t *keys, unsigned size, uint16_t pkey);           /* -1 if it is not there. */
bool pkey_table_has_partition(const uint16_t *keys, unsigned size, uint16_t pkey); /* With either membership. */
