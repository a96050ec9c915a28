/* Listings of what hosts have asked of the SA. Q_Keys and service keys are left out. */
#include "api/fabric/listing.h"
#include "db/groups.h"
#include "db/services.h"

static void add_group(const Group *group, void *user)
{
    Listing *listing = user;
    const GroupParameters *terms = &group->parameters;
    g_autoptr(GArray) members = db_members_get(listing->view, group);

    listing_add(listing,
                json_pack("{so so so si si si si sb}", "mgid", json_gid(terms->mgid.prefix, terms->mgid.id), "mlid",
                          json_sprintf("0x%04x", group->mlid), "pkey", json_sprintf("0x%04x", terms->pkey & PKEY_BASE),
                          "mtu", (int)sa_mtu_bytes(terms->mtu), "gbps", (int)(sa_rate_mbps(terms->rate) / 1000), "sl",
                          terms->sl, "members", (int)members->len, "configured", group->is_configured));
}

void list_groups(Listing *listing)
{
    db_group_scan(listing->view, add_group, listing);
}

static void add_service(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    Listing *listing = user;
    Service service;

    if (!db_service_of(key, value, &service))
        return;
    const ServiceRecord *record = &service.record;
    const Port *port = listing_port_of(listing, record->gid.id);
    g_autofree char *name = g_strndup((const char *)record->name, sizeof record->name);

    listing_add(listing, json_pack("{so so so so so so}", "id", json_guid(record->id), "name", json_text(name), "gid",
                                   json_gid(record->gid.prefix, record->gid.id), "host",
                                   port ? listing_name(listing, port->node) : json_null(), "pkey",
                                   json_sprintf("0x%04x", record->pkey & PKEY_BASE), "lease_s",
                                   record->lease_s == SERVICE_ENDLESS ? json_null() : json_integer(record->lease_s)));
}

void list_services(Listing *listing)
{
    db_scan(listing->view, DB_KEY(DB_SERVICE, 0), 0, add_service, listing);
}
