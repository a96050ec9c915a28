/* model/pkey_table.h: at which index of a table each key stands. Pure functions. */
#pragma once
#include "model/pkey_grants.h"

typedef struct {
    uint16_t *keys; /* Free slots are 0. */
    unsigned size;
    GArray *freed; /* uint16_t: the free slots that once held a key, oldest first. NULL if no index matters. */
} PkeyTable;

/* Turns the table into one that holds `wanted`. Queue pairs refer to indexes, so a key that stays keeps its own, and a
 * slot that was freed is reused last. Returns false if not all fit within `room` keys: the default key and those
 * already held then come first. */
bool pkey_table_arrange(const PkeyTable *table, unsigned room, const GArray *wanted);

/* The table to write between `found` and `planned`: it has lost all that is taken away, and gained no new right. */
void pkey_table_withdraw(const uint16_t *found, const uint16_t *planned, unsigned size, uint16_t *between);

int pkey_table_find(const uint16_t *keys, unsigned size, uint16_t pkey); /* -1 if it is not there. */
