/* umad/sysfs.h: the files under /sys/class that describe a host's one HCA, made afresh for each read. */
#pragma once
#include "fabric/fabric.h"

/* The text of a file, or NULL if there is none. The caller frees it. `node` may be NULL, for a host with no HCA. */
char *sysfs_read(const FabNode *node, const char *path);
/* The names in a folder, each followed by '/', or NULL if there is none. The caller frees it. */
char *sysfs_list(const FabNode *node, const char *path);
/* The port behind /dev/infiniband/KINDn, where KIND is "umad" or "issm", or NULL. */
FabPort *sysfs_device_port(const FabNode *node, const char *path, const char *kind);

/* Real folders with empty entries, so that a program's own opendir can stand in for a listing. */
typedef struct Listings Listings;
Listings *listings_new(const char *root);
void listings_free(Listings *listings);                             /* Removes the folders. */
const char *listings_folder(Listings *listings, const char *names); /* NULL if it cannot be made. */
