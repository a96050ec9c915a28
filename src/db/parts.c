#include "db/parts.h"

#include <malloc.h>
#include <obstack.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/message.h"
#include "proto/log.pb-c.h"

enum { CHANGE_OVERHEAD_BYTES = 64, COMPRESSION_LEVEL = 1, LEAST_SHARED_BYTES = 256, MANY_PARTS = 8 };

typedef struct {
    GPtrArray *parts;
    GArray *changes; /* Pb__Change, pointing into the views. */
    size_t bytes;
} Encoder;

static void finish_part(Encoder *encoder)
{
    Pb__Changes message = PB__CHANGES__INIT;
    g_autofree Pb__Change **changes = g_new(Pb__Change *, encoder->changes->len);

    for (unsigned i = 0; i < encoder->changes->len; i++)
        changes[i] = &g_array_index(encoder->changes, Pb__Change, i);
    message.changes = changes;
    message.n_changes = encoder->changes->len;

    g_autoptr(GBytes) plain = message_pack(&message.base);
    size_t room = ZSTD_compressBound(g_bytes_get_size(plain));
    void *part = g_malloc(room);
    size_t size = ZSTD_compress(part, room, g_bytes_get_data(plain, NULL), g_bytes_get_size(plain), COMPRESSION_LEVEL);

    g_assert(!ZSTD_isError(size));
    g_ptr_array_add(encoder->parts, g_bytes_new_take(g_realloc(part, size), size));
    g_array_set_size(encoder->changes, 0);
    encoder->bytes = 0;
}

static void add_change(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Encoder *encoder = user;
    Pb__Change change = PB__CHANGE__INIT;

    change.kind = key->kind;
    change.id = (uint64_t *)key->id;
    change.n_id = DB_KEY_IDS;
    while (change.n_id && !key->id[change.n_id - 1])
        change.n_id--;
    change.is_delete = !after;
    if (after)
        change.value.data = (uint8_t *)g_bytes_get_data(after, &change.value.len);
    g_assert(change.value.len <= DB_MAX_RECORD_BYTES + DB_WRAPPER_BYTES);

    if (encoder->bytes && encoder->bytes + change.value.len + CHANGE_OVERHEAD_BYTES > DB_PART_BYTES)
        finish_part(encoder);
    encoder->bytes += change.value.len + CHANGE_OVERHEAD_BYTES;
    g_array_append_val(encoder->changes, change);
}

GPtrArray *db_parts_encode(const DbView *before, const DbView *after)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Pb__Change));
    Encoder encoder = {.parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref), .changes = changes};

    db_compare_all(before, after, add_change, &encoder);
    finish_part(&encoder);
    /* The log's thread is about to make its own copy. What other threads have freed stays in their heaps, out of its
     * reach, and after a large change that is as much as all the tables. */
    if (encoder.parts->len >= MANY_PARTS)
        malloc_trim(0);
    return encoder.parts;
}

/* A message has three small blocks for each change, so they come from one stack and go together. */
struct DbPart {
    struct obstack blocks;
    Pb__Changes *message;
};

static void *allocate(void *blocks, size_t size)
{
    return obstack_alloc((struct obstack *)blocks, (int)size);
}

static void keep(void *blocks G_GNUC_UNUSED, void *block G_GNUC_UNUSED)
{
}

void db_part_free(DbPart *part)
{
    obstack_free(&part->blocks, NULL);
    g_free(part);
}

DbPart *db_part_decode(const uint8_t *bytes, size_t size)
{
    unsigned long long plain_size = ZSTD_getFrameContentSize(bytes, size);

    if (plain_size > DB_MAX_RECORD_BYTES + CHANGE_OVERHEAD_BYTES) /* So are zstd's codes for errors. */
        return NULL;
    g_autofree uint8_t *plain = g_malloc(plain_size + 1);

    if (ZSTD_decompress(plain, plain_size, bytes, size) != plain_size)
        return NULL;
    g_autoptr(DbPart) part = g_new(DbPart, 1);

    obstack_specify_allocation(&part->blocks, (int)(3 * plain_size) + 1024, 0, g_malloc, g_free);
    part->message = pb__changes__unpack(&(ProtobufCAllocator){allocate, keep, &part->blocks}, plain_size, plain);
    for (size_t i = 0; part->message && i < part->message->n_changes; i++)
        if (part->message->changes[i]->n_id > DB_KEY_IDS ||
            part->message->changes[i]->value.len > DB_MAX_RECORD_BYTES + DB_WRAPPER_BYTES)
            return NULL;
    return part->message ? g_steal_pointer(&part) : NULL;
}

static guint hash_value(const void *value)
{
    return (guint)XXH3_64bits(g_bytes_get_data((GBytes *)value, NULL), g_bytes_get_size((GBytes *)value));
}

/* The switches of a regular fabric have most pages of their tables in common. */
static GBytes *shared_value(DbView *view, ProtobufCBinaryData field)
{
    if (field.len < LEAST_SHARED_BYTES)
        return g_bytes_new(field.data, field.len);
    if (!view->values)
        view->values = g_hash_table_new_full(hash_value, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GBytes) wanted = g_bytes_new_static(field.data, field.len);
    GBytes *value = g_hash_table_lookup(view->values, wanted);

    if (!value) {
        value = g_bytes_new(field.data, field.len);
        g_hash_table_add(view->values, value);
    }
    return g_bytes_ref(value);
}

void db_part_put(const DbPart *part, DbView *view)
{
    for (size_t i = 0; i < part->message->n_changes; i++) {
        const Pb__Change *change = part->message->changes[i];
        g_autoptr(GBytes) value = change->is_delete ? NULL : shared_value(view, change->value);
        DbKey key = {.kind = change->kind};

        for (size_t j = 0; j < change->n_id; j++)
            key.id[j] = change->id[j];
        db_view_set(view, &key, value);
    }
}

bool db_part_apply(DbView *view, const uint8_t *bytes, size_t size)
{
    g_autoptr(DbPart) part = db_part_decode(bytes, size);

    if (part)
        db_part_put(part, view);
    return part != NULL;
}
