/* peer/key.h: the cluster key and its file. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[32];
} ClusterKey;

bool cluster_key_create(const char *path, GError **error); /* Mode 0600. Never replaces a file. */
bool cluster_key_read(const char *path, ClusterKey *key, GError **error);
