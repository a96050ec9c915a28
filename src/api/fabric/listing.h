/* api/fabric/listing.h: one request in the lister's hands. Private to api/. */
#pragma once
#include "command/reply.h"
#include "command/request.h"
#include "db/view.h"
#include "model/fabric.h"
#include "model/policy.h"

typedef struct {
    const DbView *view;
    const Fabric *fabric;
    const Policy *policy;
    GHashTable *names; /* As in config/name_map.h. */
    const Pb__Request *request;
    char *filter; /* Case-folded, or NULL. */
    json_t *rows;
} Listing;

char *listing_fold(const char *text);
void listing_add(Listing *listing, json_t *row); /* Takes the row, and keeps it if the filter does. */
json_t *listing_name(const Listing *listing, const Node *node);
json_t *listing_end_port(const Listing *listing, const Port *port);
Port *listing_port_of(const Listing *listing, uint64_t guid); /* By its own GUID or an alias. NULL if it is absent. */
/* A name from the map, with or without /PORT, as a GUID. NULL if it is none, and with an error if several nodes have
 * it. `error` must not be NULL. */
char *listing_mapped_name(const Listing *listing, const char *what, GError **error);
json_t *json_gid(uint64_t prefix, uint64_t id);

void list_nodes(Listing *listing);
void list_links(Listing *listing);
void list_topology(Listing *listing);
void list_groups(Listing *listing);
void list_services(Listing *listing);
json_t *listing_lookup(const Listing *listing, GError **error);
