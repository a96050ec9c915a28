/* peer/key.h: the cluster key and its file. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { KEY_BYTES = 32, KEY_PRINT_BYTES = 17, KEY_ID_BYTES = 48 };

/* A rotation goes round these. Members that are at most one stage apart understand each other. */
typedef enum { KEY_ALONE, KEY_WITH_NEXT, KEY_WITH_PREVIOUS, KEY_STAGES } KeyStage;

typedef struct {
    uint8_t bytes[KEY_BYTES]; /* It signs and dials with this one. */
    uint8_t other[KEY_BYTES]; /* It accepts this one too, unless the stage is KEY_ALONE. */
    KeyStage stage;
} ClusterKey;

bool cluster_key_create(const char *path, GError **error); /* Mode 0600. Never replaces a file. */
bool cluster_key_read(const char *path, ClusterKey *key, GError **error);
/* Takes `key`, which was read from that file, to its next stage, and replaces the file in one step. */
bool cluster_key_advance(const char *path, ClusterKey *key, GError **error);

/* Texts that tell keys apart and give nothing away: of one key, and of all that a file holds. */
void key_fingerprint(const uint8_t bytes[KEY_BYTES], char print[KEY_PRINT_BYTES]);
void cluster_key_id(const ClusterKey *key, char id[KEY_ID_BYTES]);
