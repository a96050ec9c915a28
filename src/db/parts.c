#include "db/parts.h"

#include <zstd.h>

#include "base/message.h"
#include "proto/log.pb-c.h"

enum { CHANGE_OVERHEAD_BYTES = 64, COMPRESSION_LEVEL = 1 };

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
    g_assert(change.value.len <= DB_MAX_RECORD_BYTES);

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
    return encoder.parts;
}

static Pb__Changes *decode_part(const uint8_t *part, size_t size)
{
    unsigned long long plain_size = ZSTD_getFrameContentSize(part, size);

    if (plain_size > DB_MAX_RECORD_BYTES + CHANGE_OVERHEAD_BYTES) /* So are zstd's codes for errors. */
        return NULL;
    g_autofree uint8_t *plain = g_malloc(plain_size + 1);

    if (ZSTD_decompress(plain, plain_size, part, size) != plain_size)
        return NULL;
    return pb__changes__unpack(NULL, plain_size, plain);
}

bool db_part_apply(DbView *view, const uint8_t *part, size_t size)
{
    scoped_message Pb__Changes *message = decode_part(part, size);

    if (!message)
        return false;
    for (size_t i = 0; i < message->n_changes; i++)
        if (message->changes[i]->n_id > DB_KEY_IDS)
            return false;
    for (size_t i = 0; i < message->n_changes; i++) {
        const Pb__Change *change = message->changes[i];
        g_autoptr(GBytes) value = change->is_delete ? NULL : g_bytes_new(change->value.data, change->value.len);
        DbKey key = {.kind = change->kind};

        for (size_t j = 0; j < change->n_id; j++)
            key.id[j] = change->id[j];
        db_view_set(view, &key, value);
    }
    return true;
}
