#include "api/fabric/lister.h"

#include <arpa/inet.h>

#include "api/fabric/listing.h"
#include "api/fabric/node_names.h"
#include "api/policy/edit.h"
#include "config/name_map.h"
#include "db/aliases.h"
#include "db/fabric.h"
#include "sm/port_names.h"

struct Lister {
    const char *map_path;
    GMutex lock;
    DbView *view; /* That the next two match. */
    Fabric *fabric;
    Policy policy;
};

static void list_partitions(Listing *listing)
{
    for (unsigned i = 0; i < listing->policy->partitions->len; i++)
        listing_add(listing, partition_summary_json(listing->policy->partitions->pdata[i]));
}

typedef struct {
    const char *verb;
    void (*list)(Listing *listing); /* NULL for the lookup. */
} ListingVerb;

static const ListingVerb verbs[] = {
    {"nodes", list_nodes},   {"links", list_links},       {"topology", list_topology},
    {"groups", list_groups}, {"services", list_services}, {"partitions", list_partitions},
    {"lookup", NULL},
};

static const ListingVerb *find_verb(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_str_equal(verbs[i].verb, name))
            return &verbs[i];
    return NULL;
}

bool lister_knows(const char *verb)
{
    return find_verb(verb) != NULL;
}

Lister *lister_new(const char *map_path)
{
    Lister *lister = g_new0(Lister, 1);

    lister->map_path = map_path;
    g_mutex_init(&lister->lock);
    lister->fabric = fabric_new(NULL);
    lister->policy.partitions = partitions_new();
    return lister;
}

void lister_free(Lister *lister)
{
    g_clear_pointer(&lister->view, db_view_unref);
    fabric_free(lister->fabric);
    policy_clear(&lister->policy);
    g_mutex_clear(&lister->lock);
    g_free(lister);
}

char *listing_fold(const char *text)
{
    if (g_str_is_ascii(text))
        return g_ascii_strdown(text, -1);
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return g_utf8_casefold(valid, -1);
}

static bool has_text(json_t *row, const char *filter)
{
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
        const char *text = json_string_value(json_object_iter_value(at));
        g_autofree char *folded = text ? listing_fold(text) : NULL;

        if (folded && strstr(folded, filter))
            return true;
    }
    return false;
}

void listing_add(Listing *listing, json_t *row)
{
    if (!listing->filter || has_text(row, listing->filter))
        json_array_append(listing->rows, row);
    json_decref(row);
}

json_t *listing_name(const Listing *listing, const Node *node)
{
    const char *name = g_hash_table_lookup(listing->names, &node->info.guid);

    return json_text(name ? name : node->description);
}

Port *listing_port_of(const Listing *listing, uint64_t guid)
{
    Port *port = fabric_port(listing->fabric, guid);

    return port ? port : fabric_port(listing->fabric, db_alias_owner(listing->view, guid));
}

json_t *json_gid(uint64_t prefix, uint64_t id)
{
    uint64_t halves[] = {htobe64(prefix), htobe64(id)};
    char text[INET6_ADDRSTRLEN];

    return json_string(inet_ntop(AF_INET6, halves, text, sizeof text));
}

static void follow(Lister *lister, DbView *view)
{
    db_fabric_follow(lister->fabric, lister->view, view);
    db_policy_follow(&lister->policy, lister->view, view);
    g_clear_pointer(&lister->view, db_view_unref);
    lister->view = db_view_ref(view);
}

/* `remark` tells why the map could not be read, or is "". */
static GBytes *refuse_name(const GError *error, const char *remark)
{
    return reply_new(EXIT_REFUSED, NULL, "%s%s%s", error->message, *remark ? ". The map of names is not in use: " : "",
                     remark);
}

static GBytes *answer(Listing *listing, const ListingVerb *verb, const char *remark)
{
    g_autoptr(GError) error = NULL;

    if (!verb->list) {
        json_t *port = listing_lookup(listing, &error);

        return port ? reply_new(EXIT_DONE, port, "%s", remark) : refuse_name(error, remark);
    }
    g_autofree char *filter = listing->request->n_operands ? listing_fold(listing->request->operands[0]) : NULL;

    listing->filter = filter;
    listing->rows = json_array();
    verb->list(listing);
    return reply_new(EXIT_DONE, json_pack("{so}", verb->verb, listing->rows), "%s", remark);
}

GBytes *lister_answer(Lister *lister, DbView *view, const Pb__Request *request)
{
    g_autoptr(GMutexLocker) turn G_GNUC_UNUSED = g_mutex_locker_new(&lister->lock);
    g_autoptr(GBytes) map = request_data(request, NODE_NAME_MAP);
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) names = map ? name_map_parse(request_text(request, NODE_NAME_MAP), map, &error)
                                      : node_names_of_host(lister->map_path, &error);

    if (!names)
        return reply_new(EXIT_REFUSED, NULL, "%s", error->message);
    follow(lister, view);
    if (!lister->fabric->nodes->len)
        return reply_new(EXIT_NO_MASTER, NULL, "This member has no copy of the fabric yet; see qsmctl status.");
    return answer(&(Listing){view, lister->fabric, &lister->policy, names, .request = request},
                  find_verb(request->verb), error ? error->message : "");
}

/* How much of that operand may be a name from the map. GUIDs and classes of a partition are never looked up. */
static size_t name_length(const Pb__Request *request, size_t operand)
{
    const char *word = request->operands[operand];

    if (g_strv_contains((const char *[]){"path", "port isolate", "port release", "port replace", NULL}, request->verb))
        return strlen(word);
    if (!g_strv_contains((const char *[]){"partition add", "partition grant", "partition revoke", NULL}, request->verb))
        return 0;
    return !operand || partitions_parse_port(word, &(PortMention){0}, NULL) ? 0 : port_operand_name_length(word);
}

bool lister_translates(const Pb__Request *request)
{
    for (size_t i = 0; i < request->n_operands; i++)
        if (name_length(request, i))
            return true;
    return false;
}

GBytes *lister_translate(Lister *lister, DbView *view, Pb__Request *request)
{
    g_autoptr(GMutexLocker) turn G_GNUC_UNUSED = g_mutex_locker_new(&lister->lock);
    g_autoptr(GError) map_error = NULL, error = NULL;
    g_autoptr(GHashTable) names = node_names_of_host(lister->map_path, &map_error);

    if (!g_hash_table_size(names) && !map_error)
        return NULL;
    follow(lister, view);
    for (size_t i = 0; i < request->n_operands && !error; i++) {
        size_t length = name_length(request, i);

        if (!length)
            continue;
        g_autofree char *name = g_strndup(request->operands[i], length);
        g_autofree char *guid = listing_mapped_name(&(Listing){.fabric = lister->fabric, .names = names}, name, &error);

        /* The master would refuse it too, but could not tell that this map is the cause. A GUID may be absent. */
        if (map_error && lister->fabric->nodes->len && !port_name_parse(name, &(PortName){0}))
            port_find(lister->fabric, name, NULL, &error);
        if (guid) {
            g_autofree char *word = request->operands[i];

            request->operands[i] = g_strconcat(guid, word + length, NULL);
        }
    }
    return error ? refuse_name(error, map_error ? map_error->message : "") : NULL;
}
