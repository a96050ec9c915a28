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
    for (unsigned slot = 0; slot < top; slot++)
        if (!table->keys[slot])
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

/* With `flip` as PKEY_FULL, this seats the keys whose membership changes. */
static void keep_held(Seating *seating, uint16_t flip)
{
    for (unsigned slot = 0; slot < seating->table->size && seating->count; slot++) {
        PkeyGrant held = {seating->table->keys[slot] ^ flip, false};
        const PkeyGrant *match = held.pkey & PKEY_BASE && !seating->grant_at[slot]
                                     ? bsearch(&held, seating->grants, seating->count, sizeof held, pkey_grant_compare)
                                     : NULL;

        if (match && !seating->slot_of[match - seating->grants])
            seat(seating, (unsigned)(match - seating->grants), slot);
    }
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

/* Of several keys that ask for index 0, the one that has it stays. */
static void fill_index0(Seating *seating, unsigned fallback, const bool *is_admitted)
{
    unsigned holder = seating->grant_at[0], grant = 0;

    if (holder && seating->grants[holder - 1].wants_index0)
        return;
    while (grant < seating->count && !(seating->grants[grant].wants_index0 && is_admitted[grant]))
        grant++;
    if (grant < seating->count) {
        if (seating->slot_of[grant])
            unseat(seating, seating->slot_of[grant] - 1);
        unseat(seating, 0);
        seat(seating, grant, 0);
    } else if (!holder && fallback < seating->count && is_admitted[fallback] && !seating->slot_of[fallback]) {
        seat(seating, fallback, 0);
    }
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
    keep_held(&seating, 0);
    keep_held(&seating, PKEY_FULL);
    admit(&seating, room, fallback, is_admitted);
    for (unsigned slot = 0; slot < table->size; slot++)
        if (table->keys[slot] && !(seating.grant_at[slot] && is_admitted[seating.grant_at[slot] - 1]))
            unseat(&seating, slot);
    fill_index0(&seating, fallback, is_admitted);
    for (unsigned grant = 0; grant < wanted->len; grant++)
        if (is_admitted[grant] && !seating.slot_of[grant])
            seat(&seating, grant, free_slot(&seating));
    for (unsigned slot = 0; slot < table->size; slot++)
        table->keys[slot] = seating.grant_at[slot] ? seating.grants[seating.grant_at[slot] - 1].pkey : 0;
    return wanted->len <= room;
}

void pkey_table_withdraw(const uint16_t *found, const uint16_t *planned, unsigned size, uint16_t *between)
{
    for (unsigned i = 0; i < size; i++) {
        if (found[i])
            between[i] = (found[i] ^ planned[i]) & PKEY_BASE ? 0 : found[i] & planned[i];
        else /* A key that only moves is not left out meanwhile. */
            between[i] = planned[i] && pkey_table_find(found, size, planned[i]) >= 0 ? planned[i] : 0;
    }
}
