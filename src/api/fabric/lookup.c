/* `qsmctl lookup`: from an address in some log to the host, its switch port and its partitions. */
#include <arpa/inet.h>
#include <inttypes.h>

#include "api/fabric/listing.h"
#include "base/error.h"
#include "config/number.h"
#include "sm/port_names.h"

/* The GUID of the only node on the fabric that the site's map calls so, or 0. Several are an error. */
static uint64_t mapped_guid(const Listing *listing, const char *name, size_t length, GError **error)
{
    uint64_t found = 0;
    unsigned count = 0;

    FOR_EACH_NODE (node, listing->fabric) {
        const char *mapped = g_hash_table_lookup(listing->names, &node->info.guid);

        if (mapped && strlen(mapped) == length && memcmp(mapped, name, length) == 0 && !count++)
            found = node->info.guid;
    }
    if (count > 1)
        error_set(error, "the map of names gives \"%.*s\" to %u nodes; use a GUID, such as 0x%016" PRIx64, (int)length,
                  name, count, found);
    return count == 1 ? found : 0;
}

char *listing_mapped_name(const Listing *listing, const char *what, GError **error)
{
    const char *slash = strrchr(what, '/');
    uint64_t guid = mapped_guid(listing, what, strlen(what), error);

    if (guid)
        return g_strdup_printf("0x%016" PRIx64, guid);
    if (slash && !*error && (guid = mapped_guid(listing, what, (size_t)(slash - what), error)))
        return g_strdup_printf("0x%016" PRIx64 "%s", guid, slash);
    return NULL;
}

/* Turns the map's names, GIDs and aliases into GUIDs. */
static char *plain_name(const Listing *listing, const char *what, GError **error)
{
    char *mapped = listing_mapped_name(listing, what, error);
    uint64_t gid[2] = {0}, guid = 0;

    if (mapped || *error)
        return mapped;
    if (inet_pton(AF_INET6, what, gid) == 1)
        guid = be64toh(gid[1]);
    else if (!number_parse(what, 10, 1, UINT64_MAX, &guid))
        guid = 0;
    const Port *port = guid ? listing_port_of(listing, guid) : NULL;

    return port ? g_strdup_printf("0x%016" PRIx64, port->guid) : g_strdup(what);
}

static json_t *partitions_of(const Listing *listing, const Port *port)
{
    json_t *partitions = json_array();

    for (unsigned index = 0; index < port->pkey_count; index++) {
        unsigned pkey = port->pkeys[index] & PKEY_BASE;
        const Partition *named = NULL;

        if (!pkey)
            continue;
        for (unsigned i = 0; !named && i < listing->policy->partitions->len; i++)
            if (((Partition *)listing->policy->partitions->pdata[i])->pkey == pkey)
                named = listing->policy->partitions->pdata[i];
        json_array_append_new(partitions,
                              json_pack("{so so ss si sb}", "partition", named ? json_text(named->name) : json_null(),
                                        "pkey", json_sprintf("0x%04x", pkey), "membership",
                                        port->pkeys[index] & PKEY_FULL ? "full" : "limited", "index", (int)index,
                                        "programmed", port->has_pkeys));
    }
    return partitions;
}

static json_t *describe(const Listing *listing, const Port *port)
{
    json_t *json = listing_end_port(listing, port);

    json_object_set_new(json, "gid",
                        port->guid ? json_gid(listing->policy->options.subnet_prefix, port->guid) : json_null());
    json_object_set_new(json, "partitions", partitions_of(listing, port));
    return json;
}

static json_t *look_up_endpoint(const Listing *listing, const char *what, GError **error)
{
    uint64_t epid = 0;

    if (!number_parse(what, 10, 0, UINT64_MAX, &epid)) {
        error_set(error, "\"%s\" is no PSM endpoint id; give a number, as 0x2a0302", what);
        return NULL;
    }
    uint16_t lid = (uint16_t)(epid >> 16);
    const Port *port = lid <= LID_UNICAST_LAST ? fabric_port_by_lid(listing->fabric, lid) : NULL;

    if (!port) {
        error_set(error, "no port has LID %u, which is in bits 16 to 31 of %s; check the endpoint id", lid, what);
        return NULL;
    }
    json_t *json = describe(listing, port);

    json_object_set_new(json, "endpoint",
                        json_pack("{si si si si si}", "lid", lid, "context", (int)(epid >> 8 & 0x3f), "subcontext",
                                  (int)(epid >> 14 & 3), "sl", (int)(epid >> 4 & 0xf), "hca_type", (int)(epid & 0xf)));
    return json;
}

json_t *listing_lookup(const Listing *listing, GError **error)
{
    const char *what = listing->request->n_operands ? listing->request->operands[0] : "";

    if (request_text(listing->request, "epid"))
        return look_up_endpoint(listing, what, error);
    g_autofree char *name = plain_name(listing, what, error);
    const Port *port = name ? port_find(listing->fabric, name, NULL, error) : NULL;

    return port ? describe(listing, port) : NULL;
}
