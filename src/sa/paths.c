#include "sa/paths.h"

#include "sa/mgid.h"

typedef struct {
    Query *query;
    PathRecord wanted;
    unsigned examined;
} Search;

/* The LIDs of a port that the query allows. */
typedef struct {
    unsigned first, count;
} LidRange;

static bool is_over(const Search *search)
{
    const Query *query = search->query;

    return search->examined > SA_MAX_PATHS || query->has_overflowed || (query->count && !query->table);
}

static LidRange lids_of(const Port *port, uint16_t wanted)
{
    return wanted ? (LidRange){wanted, 1} : (LidRange){port->lid, 1U << port->lmc};
}

static bool take_partition(const Search *search, const Port *from, const Port *to, uint16_t pkey, PathRecord *path)
{
    if (!ports_share_pkey(from, to, pkey))
        return false;
    const Partition *partition = subnet_partition(search->query->subnet, pkey);

    path->pkey = pkey;
    path->sl = partition ? partition->sl : 0;
    return !query_has(search->query, PATH_SL) || path->sl == search->wanted.sl;
}

static bool choose_partition(const Search *search, const Port *from, const Port *to, PathRecord *path)
{
    if (query_has(search->query, PATH_PKEY))
        return take_partition(search, from, to, search->wanted.pkey, path);
    for (unsigned i = 0; i < from->pkey_count; i++)
        if (take_partition(search, from, to, from->pkeys[i], path))
            return true;
    return false;
}

static bool offer_route(Search *search, const Port *from, const Port *to, PathRecord *path)
{
    Trace trace = tracer_follow(search->query->subnet->tracer, from, path->slid, to, path->dlid);

    search->examined++;
    if (!trace.arrives)
        return false;
    path->is_reversible = trace.returns; /* Hosts use a path both ways even when they do not ask for that. */
    path->mtu = trace.bottleneck.mtu;
    path->rate = sa_rate_within(trace.bottleneck.rate_mbps == RATE_UNLIMITED ? 0 : trace.bottleneck.rate_mbps);
    return query_offer_at_most(search->query, path);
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

static void offer_pair(Search *search, const Port *from, const Port *to)
{
    const Subnet *subnet = search->query->subnet;
    LidRange slids = lids_of(from, search->wanted.slid), dlids = lids_of(to, search->wanted.dlid);
    unsigned longer = MAX(slids.count, dlids.count), shorter = MIN(slids.count, dlids.count);
    unsigned room = search->wanted.path_count ? search->wanted.path_count : UINT_MAX;
    PathRecord path = path_from(search, from);

    if (!choose_partition(search, from, to, &path)) {
        search->examined++;
        return;
    }
    if (!query_has(search->query, PATH_DGID))
        path.dgid = subnet_gid(subnet, to);
    path.lifetime = from == to ? 0 : (uint8_t)subnet->policy.options.subnet_timeout;
    /* Pairs that share no LID come first: their routes differ most. Both counts are powers of two. */
    for (unsigned shift = 0; shift < shorter; shift++)
        for (unsigned i = 0; i < longer; i++) {
            path.slid = (uint16_t)(slids.first + ((i + (slids.count < longer ? shift : 0)) & (slids.count - 1)));
            path.dlid = (uint16_t)(dlids.first + ((i + (slids.count < longer ? 0 : shift)) & (dlids.count - 1)));
            room -= offer_route(search, from, to, &path);
            if (!room || is_over(search))
                return;
        }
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

/* The ports that one end of a path may be. */
typedef struct {
    const Port *named;
    GPtrArray *all; /* NULL if the query names the end. */
    unsigned count;
} Ends;

static void ends_clear(Ends *ends)
{
    g_clear_pointer(&ends->all, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ends, ends_clear)

static const Port *end_at(const Ends *ends, unsigned index)
{
    return ends->all ? ends->all->pdata[index] : ends->named;
}

static bool is_end(const Query *query, const Port *port)
{
    return port && port->lid && port_sees(query->requester, port);
}

static Ends find_ends(const Query *query, bool has_gid, SaGid gid, bool has_lid, uint16_t lid)
{
    const Fabric *fabric = query->subnet->fabric;

    if (has_gid || has_lid) {
        const Port *port = has_gid ? subnet_port(query->subnet, gid) : fabric_port_by_lid(fabric, lid);

        return (Ends){port, NULL, is_end(query, port) && (!has_lid || port == fabric_port_by_lid(fabric, lid))};
    }
    GPtrArray *all = g_ptr_array_new();

    FOR_EACH_NODE (node, fabric)
        FOR_EACH_PORT (port, node)
            if (is_end(query, port))
                g_ptr_array_add(all, port);
    return (Ends){NULL, all, all->len};
}

SaStatus paths_read(Query *query)
{
    Search search = {.query = query};
    const PathRecord *wanted = &search.wanted;
    Group group;

    query_decode(query, &search.wanted);
    g_auto(Ends) from =
        find_ends(query, query_has(query, PATH_SGID), wanted->sgid, query_has(query, PATH_SLID), wanted->slid);

    if (mgid_is_multicast(mgid_of(wanted->dgid))) {
        if (db_group_get(query->subnet->view, mgid_of(wanted->dgid), &group) &&
            port_membership(query->requester, group.parameters.pkey))
            for (unsigned i = 0; i < from.count && !is_over(&search); i++)
                offer_group(&search, end_at(&from, i), &group);
        return query_status(query);
    }
    g_auto(Ends) to =
        find_ends(query, query_has(query, PATH_DGID), wanted->dgid, query_has(query, PATH_DLID), wanted->dlid);

    if (query->table && (uint64_t)from.count * to.count > SA_MAX_PATHS)
        return SA_NO_RESOURCES;
    for (unsigned i = 0; i < from.count && !is_over(&search); i++)
        for (unsigned j = 0; j < to.count && !is_over(&search); j++)
            offer_pair(&search, end_at(&from, i), end_at(&to, j));
    return search.examined > SA_MAX_PATHS ? SA_NO_RESOURCES : query_status(query);
}
