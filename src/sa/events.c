#include "sa/events.h"

#include "db/aliases.h"
#include "db/groups.h"

static void event_free(void *data)
{
    Event *event = data;

    if (event)
        g_free(event->port.pkeys);
    g_free(event);
}

static Event *event_new(SaNotice notice, const Port *port)
{
    Event *event = g_memdup2(&(Event){.notice = notice}, sizeof *event);

    if (port) {
        event->port.guid = port->guid;
        event->port.lid = port->lid;
        port_set_pkeys(&event->port, port->pkeys, port->pkey_count);
    }
    return event;
}

void events_init(Events *events)
{
    *events = (Events){.ring = g_ptr_array_new_with_free_func(event_free),
                       .leaving = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, event_free)};
}

void events_clear(Events *events)
{
    g_ptr_array_unref(events->ring);
    g_hash_table_unref(events->leaving);
}

const Event *events_get(const Events *events, uint64_t number)
{
    return events->ring->pdata[number % SA_MAX_EVENTS];
}

void events_forget_before(Events *events, uint64_t number)
{
    for (; events->first < number; events->first++)
        g_clear_pointer(&events->ring->pdata[events->first % SA_MAX_EVENTS], event_free);
}

bool event_is_seen_by(const Event *event, const Port *port)
{
    if (!event->port.guid)
        return port_membership(port, event->group_pkey);
    return event->port.guid == port->guid || port_sees(port, &event->port);
}

typedef struct {
    Events *events;
    const Subnet *subnet;
    int64_t now_ms;
} Watch;

static void add(const Watch *watch, Event *event, const Port *issuer)
{
    Events *events = watch->events;

    event->at_ms = watch->now_ms;
    if (issuer) {
        event->notice.issuer = subnet_gid(watch->subnet, issuer);
        event->notice.issuer_lid = issuer->lid;
    }
    if (events->end - events->first == SA_MAX_EVENTS)
        events_forget_before(events, events->first + 1);
    if (events->ring->len < SA_MAX_EVENTS)
        g_ptr_array_add(events->ring, NULL);
    events->ring->pdata[events->end++ % SA_MAX_EVENTS] = event;
}

static void add_own(const Watch *watch, Event *event)
{
    add(watch, event, subnet_own_port(watch->subnet));
}

void events_add_trap(Events *events, const Subnet *subnet, int64_t now_ms, const SmpData *trap, const Port *source)
{
    SaNotice notice = sa_notice_of_trap(trap);

    /* Or any host could tell the others that a port or a group has gone. */
    if (notice.is_generic && notice.trap >= UMAD_SM_GID_IN_SERVICE_TRAP && notice.trap <= UMAD_SM_REPATH_TRAP)
        return;
    add(&(Watch){events, subnet, now_ms}, event_new(notice, source), source);
}

/* A port is committed before it is brought up, and a subscriber must be able to reach it. */
static bool is_in_service(const Port *port)
{
    return port && port->guid && port->lid && (port->node->sw || port->info.state == PORT_ACTIVE);
}

static Event *gid_event(const Watch *watch, uint16_t trap, uint64_t guid, const Port *port)
{
    return event_new(sa_notice_of_event(trap, (SaGid){watch->subnet->policy.options.subnet_prefix, guid}), port);
}

static void expect_to_leave(const Watch *watch, uint64_t guid, const Port *port)
{
    Event *event = gid_event(watch, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, guid, port);

    g_hash_table_replace(watch->events->leaving, &event->notice.subject.id, event);
}

static void announce(const Watch *watch, uint64_t guid, const Port *port)
{
    if (!g_hash_table_remove(watch->events->leaving, &guid))
        add_own(watch, gid_event(watch, UMAD_SM_GID_IN_SERVICE_TRAP, guid, port));
}

/* Visits each GUID that is in service on a port whose node or aliases differ between two views. */
typedef struct {
    Watch watch;
    void (*visit)(const Watch *watch, uint64_t guid, const Port *port);
    GHashTable *seen; /* Of Port. */
} Walk;

static void walk_aliases(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Walk *walk = user;
    AliasBlock aliases = db_alias_block_of(after);

    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        if (aliases.guids[i])
            walk->visit(&walk->watch, aliases.guids[i], fabric_port(walk->watch.subnet->fabric, key->id[0]));
}

static void walk_port(Walk *walk, Port *port)
{
    if (!is_in_service(port) || !g_hash_table_add(walk->seen, port))
        return;
    walk->visit(&walk->watch, port->guid, port);
    db_scan(walk->watch.subnet->view, DB_KEY(DB_ALIAS_BLOCK, port->guid), 1, walk_aliases, walk);
}

static void walk_change(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    Walk *walk = user;
    const Fabric *fabric = walk->watch.subnet->fabric;
    Node *node = key->kind == DB_NODE ? fabric_node(fabric, key->id[0]) : NULL;

    if (key->kind == DB_ALIAS_BLOCK)
        walk_port(walk, fabric_port(fabric, key->id[0]));
    if (node)
        FOR_EACH_PORT (port, node)
            walk_port(walk, port);
}

static void walk_changes(Walk walk, const DbView *before, const DbView *after)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    walk.seen = seen;
    db_compare(before, after, DB_KEY(DB_NODE, 0), 0, walk_change, &walk);
    db_compare(before, after, DB_KEY(DB_ALIAS_BLOCK, 0), 0, walk_change, &walk);
}

void events_prepare(Events *events, const Subnet *subnet, const DbView *next)
{
    walk_changes((Walk){{events, subnet, 0}, .visit = expect_to_leave}, subnet->view, next);
}

static gboolean has_left(void *guid G_GNUC_UNUSED, void *event, void *watch)
{
    add_own(watch, event);
    return TRUE;
}

static void add_group_event(const Watch *watch, uint16_t trap, const GroupParameters *group)
{
    Event *event = event_new(sa_notice_of_event(trap, (SaGid){group->mgid.prefix, group->mgid.id}), NULL);

    event->group_pkey = group->pkey;
    add_own(watch, event);
}

static void follow_group(const DbKey *key G_GNUC_UNUSED, GBytes *before, GBytes *after, void *watch)
{
    Group was, is;
    bool existed = db_group_of(before, &was), exists = db_group_of(after, &is);

    if (existed && exists && was.mlid == is.mlid && was.parameters.pkey == is.parameters.pkey)
        return;
    if (existed)
        add_group_event(watch, UMAD_SM_MGID_DESTROYED_TRAP, &was.parameters);
    if (exists)
        add_group_event(watch, UMAD_SM_MGID_CREATED_TRAP, &is.parameters);
}

void events_follow(Events *events, const Subnet *subnet, int64_t now_ms, const DbView *before)
{
    Watch watch = {events, subnet, now_ms};

    walk_changes((Walk){watch, .visit = announce}, before, subnet->view);
    g_hash_table_foreach_steal(events->leaving, has_left, &watch);
    db_compare(before, subnet->view, DB_KEY(DB_GROUP, 0), 0, follow_group, &watch);
}
