#include "sa/paths.h"

#include "sa/kinds.h"
#include "sa/mgid.h"
#include "sa/terms.h"

enum { HOP_LIMIT_MOST = 255, MULTIPATH_MAX_GIDS = 11, MULTIPATH_MAX_PATHS = 127 };

typedef struct {
    Query *query;
    PathRecord wanted;
} Search;

/* The LIDs of a port that the query allows. */
typedef struct {
    unsigned first, count;
} LidRange;

static bool is_over(const Search *search)
{
    const Query *query = search->query;

    return query->examined > SA_MAX_PATHS || query->has_overflowed || (query->count && !query->table);
}

static LidRange lids_of(const Port *port, uint16_t wanted)
{
    return wanted ? (LidRange){wanted, 1} : (LidRange){port->lid, 1U << port->lmc};
}

/* Two ports, and what all their paths have in common. */
typedef struct {
    const Port *from, *to;
    LidRange slids, dlids;
    PathRecord path;
    PathTerms terms;
} Pair;

static bool take_partition(const Search *search, Pair *pair, uint16_t pkey)
{
    if (!ports_share_pkey(pair->from, pair->to, pkey))
        return false;
    pair->path.pkey = pkey;
    pair->terms = path_terms(search->query, pair->from, pair->to, &pair->path);
    pair->path.sl = pair->terms.sl;
    pair->path.lifetime = pair->terms.lifetime;
    return pair->terms.allows_pkey && (!query_has(search->query, PATH_SL) || pair->path.sl == search->wanted.sl);
}

/* What does not depend on the route is as the query has it, or 0. */
static PathRecord path_from(const Search *search, const Port *from)
{
    PathRecord path = search->wanted;

    path.path_count = 0;
    if (!query_has(search->query, PATH_SGID))
        path.sgid = subnet_gid(search->query->subnet, from);
    return path;
}

/* False if they share no partition that the query allows. */
static bool pair_up(const Search *search, const Port *from, const Port *to, Pair *pair)
{
    *pair = (Pair){.from = from,
                   .to = to,
                   .slids = lids_of(from, search->wanted.slid),
                   .dlids = lids_of(to, search->wanted.dlid),
                   .path = path_from(search, from)};
    if (!query_has(search->query, PATH_DGID))
        pair->path.dgid = subnet_gid(search->query->subnet, to);
    if (query_has(search->query, PATH_PKEY))
        return take_partition(search, pair, search->wanted.pkey);
    for (unsigned i = 0; i < from->pkey_count; i++)
        if (take_partition(search, pair, from->pkeys[i]))
            return true;
    return false;
}

static unsigned route_count(const Pair *pair)
{
    return pair->slids.count * pair->dlids.count;
}

/* Routes that share no LID have the first numbers: they differ most. Both counts are powers of two. */
static bool offer_route(Query *query, Pair *pair, unsigned number)
{
    unsigned longer = MAX(pair->slids.count, pair->dlids.count), shift = number / longer;
    bool shifts_source = pair->slids.count < longer;
    PathRecord *path = &pair->path;

    path->slid = (uint16_t)(pair->slids.first + ((number + (shifts_source ? shift : 0)) & (pair->slids.count - 1)));
    path->dlid = (uint16_t)(pair->dlids.first + ((number + (shifts_source ? 0 : shift)) & (pair->dlids.count - 1)));
    Trace trace = tracer_follow(query->subnet->tracer, pair->from, path->slid, pair->to, path->dlid, path->sl);

    query->examined++;
    query->work++;
    if (!trace.arrives)
        return false;
    path->is_reversible = trace.returns; /* Hosts use a path both ways even when they do not ask for that. */
    path->mtu = MIN(trace.bottleneck.mtu, pair->terms.most.mtu);
    if (trace.bottleneck.rate_mbps == RATE_UNLIMITED)
        trace.bottleneck.rate_mbps = pair->from->info.rate_mbps;
    path->rate = sa_rate_within(MIN(trace.bottleneck.rate_mbps, pair->terms.most.rate_mbps));
    return query_offer_at_most(query, path);
}

static void offer_pair(Search *search, const Port *from, const Port *to)
{
    unsigned room = search->wanted.path_count ? search->wanted.path_count : UINT_MAX;
    Pair pair;

    if (!pair_up(search, from, to, &pair)) {
        search->query->examined++;
        return;
    }
    for (unsigned number = 0; number < route_count(&pair) && room && !is_over(search); number++)
        room -= offer_route(search->query, &pair, number);
}

static void offer_group(Search *search, const Port *from, const Group *group)
{
    const GroupParameters *parameters = &group->parameters;
    PathRecord path = path_from(search, from);

    if (!port_membership(from, parameters->pkey))
        return;
    path.slid = (uint16_t)lids_of(from, search->wanted.slid).first;
    path.dlid = group->mlid;
    path.is_reversible = true;
    path.pkey = parameters->pkey;
    path.sl = parameters->sl;
    path.mtu = parameters->mtu;
    path.rate = parameters->rate;
    path.lifetime = parameters->lifetime;
    path.flow_label = parameters->flow_label;
    path.hop_limit = parameters->hop_limit;
    path.traffic_class = parameters->traffic_class;
    query_offer(search->query, &path);
}

static bool is_end(const Query *query, const Port *port)
{
    return port && port->lid && port_sees(query->requester, port);
}

/* The ports that one end of a path may be. */
typedef struct {
    bool is_named;
    const Port *named; /* NULL if there is no such port. */
} Ends;

static const Port *port_of(const Query *query, SaGid gid)
{
    bool is_own = gid.id == query->requester->guid && subnet_has_prefix(query->subnet, gid.prefix);

    return is_own ? query->requester : subnet_port(query->subnet, gid);
}

static Ends find_ends(const Query *query, uint64_t gid_bit, SaGid gid, uint64_t lid_bit, uint16_t lid)
{
    bool has_gid = query_has(query, gid_bit), has_lid = query_has(query, lid_bit);
    const Port *by_lid = fabric_port_by_lid(query->subnet->fabric, lid);
    const Port *port = has_gid ? port_of(query, gid) : by_lid;

    return (Ends){has_gid || has_lid, is_end(query, port) && (!has_lid || port == by_lid) ? port : NULL};
}

/* The first whose base LID is `lid` or above, or NULL. */
static const Port *end_from(Query *query, Ends ends, unsigned lid)
{
    if (ends.is_named)
        return ends.named && ends.named->lid >= lid ? ends.named : NULL;
    const Port *port = subnet_port_from(query->subnet, lid);

    for (; port && !is_end(query, port); query->work++)
        port = subnet_port_from(query->subnet, port->lid + 1U);
    return port;
}

static bool has_too_many_pairs(Query *query)
{
    uint64_t count = 0;

    for (const Port *port = end_from(query, (Ends){0}, 0); port && count * count <= SA_MAX_PATHS;
         port = end_from(query, (Ends){0}, port->lid + 1U))
        count++;
    return count * count > SA_MAX_PATHS;
}

/* The packet goes to the first router that it can reach, and needs a GRH to get further. */
static void offer_router(Search *search, const Port *from)
{
    Query *query = search->query;
    const GArray *routers = query->subnet->routers;
    const Port *named = fabric_port_by_lid(query->subnet->fabric, search->wanted.dlid);
    size_t count_before = query->count;

    if (!query_has(query, PATH_HOP_LIMIT))
        search->wanted.hop_limit = HOP_LIMIT_MOST;
    for (unsigned i = 0; i < routers->len; i++) {
        Node *router = fabric_node(query->subnet->fabric, g_array_index(routers, uint64_t, i));

        FOR_EACH_PORT (port, router)
            if (query->count == count_before && is_end(query, port) && (port == named || !query_has(query, PATH_DLID)))
                offer_pair(search, from, port);
    }
}

/* A link-local GID never leaves its subnet. */
static bool is_foreign(const Query *query, SaGid gid)
{
    return query_has(query, PATH_DGID) && !subnet_has_prefix(query->subnet, gid.prefix) &&
           gid.prefix >> 54 != 0xfe80 >> 6 && gid.prefix;
}

static void offer_targets(Search *search, const Port *from, Ends targets)
{
    Query *query = search->query;
    SaGid dgid = search->wanted.dgid;
    const Port *to;
    Group group;

    if (mgid_is_multicast(mgid_of(dgid))) {
        if (db_group_get(query->subnet->view, mgid_of(dgid), &group) &&
            port_membership(query->requester, group.parameters.pkey))
            offer_group(search, from, &group);
    } else if (is_foreign(query, dgid)) {
        offer_router(search, from);
    } else {
        while (!is_over(search) && (to = end_from(query, targets, query->inner_cursor)) && !query_must_pause(query)) {
            query->inner_cursor = to->lid + 1U;
            query->work++;
            offer_pair(search, from, to);
        }
    }
}

SaStatus paths_read(Query *query)
{
    Search search = {.query = query};
    const PathRecord *wanted = &search.wanted;
    const Port *from;

    query_decode(query, &search.wanted);
    Ends sources = find_ends(query, PATH_SGID, wanted->sgid, PATH_SLID, wanted->slid);
    Ends targets = find_ends(query, PATH_DGID, wanted->dgid, PATH_DLID, wanted->dlid);

    if (query->table && !sources.is_named && !targets.is_named && !query->cursor && has_too_many_pairs(query))
        return SA_NO_RESOURCES;
    while (!is_over(&search) && (from = end_from(query, sources, query->cursor))) {
        if (from->lid != query->cursor)
            query->inner_cursor = 0;
        query->cursor = from->lid;
        if (query_must_pause(query))
            break;
        offer_targets(&search, from, targets);
        if (query->is_paused)
            break;
        query->work++;
        query->cursor++;
        query->inner_cursor = 0;
    }
    return query->examined > SA_MAX_PATHS ? SA_NO_RESOURCES : query_status(query);
}

/* Each step is a loop of its own, so that the processor waits for all of its memory at once. */
void paths_look_ahead(const Query *const *queries, unsigned count)
{
    const Port *from[TRACER_MAX_AHEAD], *to[TRACER_MAX_AHEAD];
    uint64_t guids[TRACER_MAX_AHEAD];
    unsigned asked = 0, found = 0;

    for (unsigned i = 0; i < count; i++) {
        PathRecord wanted;

        if (queries[i]->request->attribute != UMAD_SA_ATTR_PATH_REC || !query_has(queries[i], PATH_DGID))
            continue;
        sa_decode(&path_record_layout, PATH_DGID, &queries[i]->request->data, &wanted);
        from[asked] = queries[i]->requester; /* Hosts ask for their own paths. */
        guids[asked++] = wanted.dgid.id;
    }
    if (asked < 2)
        return;
    for (unsigned i = 0; i < asked; i++) {
        if (!(to[found] = fabric_port(queries[0]->subnet->fabric, guids[i])))
            continue;
        port_prefetch(to[found]);
        from[found++] = from[i];
    }
    for (unsigned i = 0; i < found; i++) {
        __builtin_prefetch(from[i]->pkeys);
        __builtin_prefetch(to[i]->pkeys);
    }
    tracer_look_ahead(queries[0]->subnet->tracer, from, to, found);
}

static SaStatus read_multipath_ends(const Query *query, unsigned count, SaGid *gids)
{
    for (unsigned i = 0; i < count; i++) {
        if (i == MULTIPATH_MAX_GIDS || !multipath_gid(&query->request->data, query->request->data_size, i, &gids[i]))
            return SA_INVALID;
        if (!is_end(query, subnet_port(query->subnet, gids[i])))
            return SA_INVALID_GID;
    }
    return SA_OK;
}

/* Each pair of ports gives one path before any gives a second, and each starts at another LID. */
static void offer_in_turns(Query *query, Pair *pairs, unsigned count, unsigned most)
{
    for (unsigned turn = 0; turn < MULTIPATH_MAX_PATHS; turn++)
        for (unsigned i = 0; i < count && query->count < most; i++)
            if (turn < route_count(&pairs[i]))
                offer_route(query, &pairs[i], (turn + i) % route_count(&pairs[i]));
}

SaStatus multipaths_read(Query *query)
{
    const SaRequest *request = query->request;
    SaRequest as_path = *request;
    MultiPathRecord wanted;
    SaGid gids[MULTIPATH_MAX_GIDS] = {0};
    Pair pairs[MULTIPATH_MAX_GIDS * MULTIPATH_MAX_GIDS / 4];
    unsigned count = 0;

    if (!query_has(query, MULTIPATH_COUNTS) ||
        (request->mask & MULTIPATH_SERVICE_ID && !query_has(query, MULTIPATH_SERVICE_ID)))
        return SA_TOO_FEW_COMPONENTS;
    query_decode(query, &wanted);
    unsigned sources = wanted.source_count, targets = wanted.target_count;
    SaStatus status = sources && targets ? read_multipath_ends(query, sources + targets, gids) : SA_INVALID;
    Search search = {.query = query};

    if (status != SA_OK)
        return status;
    as_path.mask = multipath_conditions(request->mask, &request->data, &as_path.data);
    query->request = &as_path;
    query->kind = record_kind(UMAD_SA_ATTR_PATH_REC);
    query_decode(query, &search.wanted);
    /* Pairs that share no port come first. */
    for (unsigned n = 0; n < sources * targets; n++) {
        unsigned from = n % sources, to = sources + (from + n / sources) % targets;

        if (pair_up(&search, subnet_port(query->subnet, gids[from]), subnet_port(query->subnet, gids[to]),
                    &pairs[count])) {
            pairs[count].path.sgid = gids[from];
            pairs[count++].path.dgid = gids[to];
        }
    }
    offer_in_turns(query, pairs, count, wanted.path_count ? wanted.path_count : MULTIPATH_MAX_PATHS);
    query->request = request;
    return SA_OK;
}
