#include "raft/seal.h"

#include <string.h>
#include <xxhash.h>
#include <zstd.h>

G_DEFINE_QUARK(qsm_seal_error, seal_error)

typedef struct {
    char magic[8];
    uint64_t hash; /* Of all that follows it. Numbers are little-endian. */
    uint64_t version, length;
} Header;

enum { HASHED_FROM = offsetof(Header, version), FASTEST_LEVEL = 1 };

static uint64_t hash(const uint8_t *sealed, size_t size)
{
    return GUINT64_TO_LE(XXH3_64bits(sealed + HASHED_FROM, size - HASHED_FROM));
}

static bool set_damaged(GError **error)
{
    g_set_error_literal(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, "is damaged");
    return false;
}

static bool read_header(const void *sealed, size_t size, Header *header)
{
    if (size < sizeof *header)
        return false;
    memcpy(header, sealed, sizeof *header);
    return true;
}

GBytes *seal(const SealFormat *format, GBytes *data)
{
    size_t length = 0;
    const void *plain = g_bytes_get_data(data, &length);
    size_t room = ZSTD_compressBound(length);
    Header *header = g_malloc(sizeof *header + room);
    size_t packed = ZSTD_compress(header + 1, room, plain, length, FASTEST_LEVEL);

    if (ZSTD_isError(packed))
        g_error("cannot compress: %s", ZSTD_getErrorName(packed)); /* Out of memory, as in g_malloc(). */
    size_t size = sizeof *header + packed;
    memcpy(header->magic, format->magic, sizeof header->magic);
    header->version = GUINT64_TO_LE(format->version);
    header->length = GUINT64_TO_LE(length);
    header->hash = hash((const uint8_t *)header, size);
    return g_bytes_new_take(g_realloc(header, size), size);
}

bool seal_check(const SealFormat *format, const void *sealed, size_t size, GError **error)
{
    Header header;

    if (!read_header(sealed, size, &header) || memcmp(header.magic, format->magic, sizeof header.magic) != 0 ||
        header.hash != hash(sealed, size))
        return set_damaged(error);
    if (GUINT64_FROM_LE(header.version) <= format->version)
        return true;
    g_set_error(error, SEAL_ERROR, SEAL_ERROR_NEWER,
                "has format %" G_GUINT64_FORMAT ", and this qsmd reads up to %" G_GUINT64_FORMAT,
                GUINT64_FROM_LE(header.version), format->version);
    return false;
}

GBytes *seal_open(const void *sealed, size_t size, GError **error)
{
    Header header;

    if (read_header(sealed, size, &header)) {
        const uint8_t *packed = (const uint8_t *)sealed + sizeof header;
        size_t length = GUINT64_FROM_LE(header.length);

        size -= sizeof header;
        if (!ZSTD_isError(length) && ZSTD_getFrameContentSize(packed, size) == length) {
            g_autofree void *plain = g_try_malloc(length + 1);

            if (plain && ZSTD_decompress(plain, length, packed, size) == length)
                return g_bytes_new_take(g_steal_pointer(&plain), length);
        }
    }
    set_damaged(error);
    return NULL;
}
