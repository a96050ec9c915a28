/* raft/seal.h: the envelope of stored data: a magic, a hash, a format version, the length, and the data in zstd.
 * No state; any thread. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char magic[8];
    uint64_t version;
} SealFormat;

GBytes *seal(const SealFormat *format, GBytes *data);
/* The errors complete a sentence about the data: "is damaged". */
bool seal_check(const SealFormat *format, const void *sealed, size_t size, GError **error);
GBytes *seal_open(const void *sealed, size_t size, GError **error); /* Does not check the magic, hash or version. */

#define SEAL_ERROR (seal_error_quark())
GQuark seal_error_quark(void);
typedef enum { SEAL_ERROR_DAMAGED, SEAL_ERROR_NEWER } SealError;
