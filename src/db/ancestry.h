/* db/ancestry.h: what a cluster shares with those that are restored from its backups, and what tells them apart. It is
 * part of the record of who is master. */
#pragma once
#include "db/view.h"

enum { ANCESTRY_KEY_BYTES = 32 };

typedef struct {
    bool has_key;
    uint8_t key[ANCESTRY_KEY_BYTES]; /* It never leaves the members and their backups. */
    uint32_t restored_s;             /* Unix time of the last restore, and above that of each before it. Or 0. */
} Ancestry;

Ancestry db_ancestry_get(const DbView *view);
Ancestry ancestry_after_restore(const DbView *backup, int64_t unix_s);
void ancestry_make_key(Ancestry *ancestry); /* It stays without one if the kernel has no random bytes to give. */
