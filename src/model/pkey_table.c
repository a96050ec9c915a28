#include "model/pkey_table.h"

typedef struct {
    const PkeyTable *table;
    const PkeyGrant *grants;
    unsigned count;
    unsigned *grant_at; /* By slot: 1 + the grant that it holds, or 0. */
    unsigned *slot_of;  /* By grant: 1 + its slot, or 0. */
    bool *is_freed;     /* By slot. */
    unsigned next_unused;
} Seating;

int pkey_table_find(const uint16_t *keys, unsigned size, uint16_t pkey)
{
    for (unsigned i = 0; i < size; i++)
        if (keys[i] == pkey)
            return (int)i;
    return -1;
}

bool pkey_table_has_partition(const uint16_t *keys, unsigned size, uint16_t pkey)
{
    return pkey_table_find(keys, size, pkey) >= 0 || pkey_table_find(keys, size, pkey ^ PKEY_FULL) >= 0;
}

static void note_freed(Seating *seating, unsigned slot)
{
    if (!seating->table->freed || seating->is_freed[slot])
        return;
    seating->is_freed[slot] = true;
    g_array_append_val(seating->table->freed, (uint16_t){(uint16_t)slot});
}

/* A hole in a table that another manager wrote may have been freed a moment ago. */
static void recall_freed(Seating *seating)
{
    const PkeyTable *table = seating->table;
    unsigned top = table->size, kept = 0;

    for (unsigned i = 0; table->freed && i < table->freed->len; i++) {
        uint16_t slot = g_array_index(table->freed, uint16_t, i);

        if (slot < table->size && !table->keys[slot] && !seating->is_freed[slot]) {
            seating->is_freed[slot] = true;
            g_array_index(table->freed, uint16_t, kept++) = slot;
        }
    }
    if (table->freed)
        g_array_set_size(table->freed, kept);
    while (top && !table->keys[top - 1])
        top--;
    for (unsigned slot = 0; slot < table->size; slot++)
        if (!table->keys[slot] && (slot < top || (table->homes && table->homes[slot])))
            note_freed(seating, slot);
}

static void seat(Seating *seating, unsigned grant, unsigned slot)
{
    GArray *freed = seating->table->freed;

    seating->grant_at[slot] = grant + 1;
    seating->slot_of[grant] = slot + 1;
    if (seating->is_freed[slot])
        g_array_remove_index(freed, (unsigned)pkey_table_find((uint16_t *)freed->data, freed->len, (uint16_t)slot));
    seating->is_freed[slot] = false;
}

static void unseat(Seating *seating, unsigned slot)
{
    if (seating->grant_at[slot])
        seating->slot_of[seating->grant_at[slot] - 1] = 0;
    seating->grant_at[slot] = 0;
    note_freed(seating, slot);
}

/* Seats the grants that `keys` has at a slot which is still free. With `flip` as PKEY_FULL, it has them with the other
 * membership. `is_admitted` may be NULL. */
static void seat_matches(Seating *seating, const uint16_t *keys, uint16_t flip, const bool *is_admitted)
{
    for (unsigned slot = 0; slot < seating->table->size && seating->count; slot++) {
        PkeyGrant held = {keys[slot] ^ flip, false};
        const PkeyGrant *match = held.pkey & PKEY_BASE && !seating->grant_at[slot]
                                     ? bsearch(&held, seating->grants, seating->count, sizeof held, pkey_grant_compare)
                                     : NULL;
        unsigned grant = match ? (unsigned)(match - seating->grants) : 0;

        if (match && !seating->slot_of[grant] && (!is_admitted || is_admitted[grant]))
            seat(seating, grant, slot);
    }
}

static void seat_as_in(Seating *seating, const uint16_t *keys, const bool *is_admitted)
{
    if (!keys)
        return;
    seat_matches(seating, keys, 0, is_admitted);
    seat_matches(seating, keys, PKEY_FULL, is_admitted);
}

/* Marks the grants that there is room for. */
static void admit(const Seating *seating, unsigned room, unsigned fallback, bool *is_admitted)
{
    if (fallback < seating->count && room) {
        is_admitted[fallback] = true;
        room--;
    }
    for (unsigned slot = 0; slot < seating->table->size && room; slot++)
        if (seating->grant_at[slot] && seating->grant_at[slot] - 1 != fallback) {
            is_admitted[seating->grant_at[slot] - 1] = true;
            room--;
        }
    for (unsigned grant = 0; grant < seating->count && room; grant++)
        if (!is_admitted[grant]) {
            is_admitted[grant] = true;
            room--;
        }
}

static void move_to_index0(Seating *seating, unsigned grant)
{
    if (seating->slot_of[grant])
        unseat(seating, seating->slot_of[grant] - 1);
    unseat(seating, 0);
    seat(seating, grant, 0);
}

/* Of several keys that ask for index 0, the one that has it stays. IPoIB's parent interface uses that index. */
static void fill_index0(Seating *seating, unsigned fallback, const bool *is_admitted)
{
    unsigned holder = seating->grant_at[0], grant = 0;

    if (holder && seating->grants[holder - 1].wants_index0)
        return;
    while (grant < seating->count && !(seating->grants[grant].wants_index0 && is_admitted[grant]))
        grant++;
    if (grant < seating->count)
        move_to_index0(seating, grant);
    else if (fallback < seating->count && is_admitted[fallback] && holder <= fallback &&
             (seating->table->default_takes_index0 || (!holder && !seating->slot_of[fallback])))
        move_to_index0(seating, fallback);
}

static unsigned free_slot(Seating *seating)
{
    for (; seating->next_unused < seating->table->size; seating->next_unused++)
        if (!seating->grant_at[seating->next_unused] && !seating->is_freed[seating->next_unused])
            return seating->next_unused;
    return g_array_index(seating->table->freed, uint16_t, 0);
}

bool pkey_table_arrange(const PkeyTable *table, unsigned room, const GArray *wanted)
{
    g_autofree unsigned *numbers = g_new0(unsigned, table->size + wanted->len);
    g_autofree bool *flags = g_new0(bool, table->size + wanted->len);
    Seating seating = {table, (const PkeyGrant *)wanted->data, wanted->len, numbers, numbers + table->size, flags, 0};
    bool *is_admitted = flags + table->size;
    unsigned fallback = wanted->len; /* The default key, which sorts last. */

    while (fallback && (seating.grants[fallback - 1].pkey & PKEY_BASE) == PKEY_DEFAULT)
        fallback--;
    room = MIN(room, table->size);
    recall_freed(&seating);
    seat_as_in(&seating, table->keys, NULL);
    admit(&seating, room, fallback, is_admitted);
    for (unsigned slot = 0; slot < table->size; slot++)
        if (table->keys[slot] && !(seating.grant_at[slot] && is_admitted[seating.grant_at[slot] - 1]))
            unseat(&seating, slot);
    seat_as_in(&seating, table->homes, is_admitted);
    fill_index0(&seating, fallback, is_admitted);
    seat_as_in(&seating, table->homes, is_admitted); /* For the key that has just lost index 0. */
    for (unsigned grant = 0; grant < wanted->len; grant++)
        if (is_admitted[grant] && !seating.slot_of[grant])
            seat(&seating, grant, free_slot(&seating));
    for (unsigned slot = 0; slot < table->size; slot++)
        table->keys[slot] = seating.grant_at[slot] ? seating.grants[seating.grant_at[slot] - 1].pkey : 0;
    return wanted->len <= room;
}

void pkey_table_note_homes(const uint16_t *keys, unsigned size, uint16_t *homes)
{
    for (unsigned slot = 0; slot < size; slot++)
        if (keys[slot] || (homes[slot] && pkey_table_has_partition(keys, size, homes[slot])))
            homes[slot] = keys[slot];
}

void pkey_table_withdraw(const uint16_t *found, const uint16_t *planned, unsigned size, uint16_t *between)
{
    for (unsigned i = 0; i < size; i++) {
        if (found[i] && !((found[i] ^ planned[i]) & PKEY_BASE))
            between[i] = found[i] & planned[i];
        else if (found[i] && i > 0)
            between[i] = 0;
        else /* A key that only moves is not left out meanwhile. */
            between[i] = planned[i] && pkey_table_find(found, size, planned[i]) >= 0 ? planned[i] : 0;
    }
}
