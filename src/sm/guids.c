#include "sm/guids.h"

#include "db/aliases.h"

enum { GUID_MAX_BLOCKS = 32 };

/* What this master has found or written. It is not replicated: a new one reads each block once. */
typedef struct {
    uint64_t fence_token;
    GHashTable *ports; /* Of Held, by port GUID. */
} Guids;

typedef struct {
    uint64_t port_guid;
    uint32_t blocks; /* A bit for each that the device holds as the view has it. */
} Held;

void guids_free(void *data)
{
    Guids *guids = data;

    if (guids)
        g_hash_table_unref(guids->ports);
    g_free(guids);
}

static Held *held_by(Sm *sm, uint64_t port_guid)
{
    Guids *guids = sm->guids;

    if (!guids || guids->fence_token != sm->fence_token) {
        guids_free(guids);
        sm->guids = guids = g_new(Guids, 1);
        *guids = (Guids){sm->fence_token, g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    }
    Held *held = g_hash_table_lookup(guids->ports, &port_guid);

    if (!held) {
        held = g_memdup2(&(Held){.port_guid = port_guid}, sizeof *held);
        g_hash_table_add(guids->ports, held);
    }
    return held;
}

static uint32_t block_bit(uint64_t block)
{
    return block < GUID_MAX_BLOCKS ? 1U << block : 0;
}

typedef struct {
    Sm *sm;
    bool has_changed;
} Follower;

static void mark_block(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    Follower *follower = user;

    held_by(follower->sm, key->id[0])->blocks &= ~block_bit(key->id[1]);
    follower->has_changed = true;
}

bool guids_follow(Sm *sm, const DbView *before, const DbView *after)
{
    Follower follower = {.sm = sm};

    db_compare(before, after, DB_KEY(DB_ALIAS_BLOCK, 0), 0, mark_block, &follower);
    return follower.has_changed;
}

typedef struct {
    Sm *sm;
    GHashTable *queued;
} Search;

static void queue_owner(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Search *search = user;
    Port *port = fabric_port(search->sm->fabric, key->id[0]);
    Held *held = held_by(search->sm, key->id[0]);

    if (!port || port->info.state != PORT_ACTIVE)
        held->blocks = 0;
    if (port && block_bit(key->id[1]) & ~held->blocks && g_hash_table_add(search->queued, port->node))
        step_queue(search->sm, port->node);
}

static void begin(Sm *sm)
{
    g_autoptr(GHashTable) queued = g_hash_table_new(NULL, NULL);

    db_scan(sm->view, DB_KEY(DB_ALIAS_BLOCK, 0), 0, queue_owner, &(Search){sm, queued});
}

static bool visit(Sm *sm, Node *node)
{
    unsigned cursor = node_notes(node)->cursor++, block = cursor % GUID_MAX_BLOCKS, number = cursor / GUID_MAX_BLOCKS;

    if (number > (node->sw ? 0 : node->info.port_count))
        return false;
    Port *port = &node->ports[number];

    if (db_get(sm->view, DB_KEY(DB_ALIAS_BLOCK, port->guid, block)) && !is_mute(port) &&
        block_bit(block) & ~held_by(sm, port->guid)->blocks)
        step_get(sm, port, UMAD_SM_ATTR_GUID_INFO, block);
    return true;
}

/* The view may have moved on since the request, so what counts is the block as it is wanted now. */
static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (!answer)
        return;
    AliasBlock aliases = db_guid_block_get(sm->view, port->guid, request->modifier);
    SmpData wanted = guid_block_encode(aliases.guids);

    if (memcmp(request->method == UMAD_METHOD_SET ? &request->data : answer, &wanted, sizeof wanted) == 0)
        held_by(sm, port->guid)->blocks |= block_bit(request->modifier);
    else
        step_set(sm, port, UMAD_SM_ATTR_GUID_INFO, request->modifier, &wanted);
}

const Step step_write_guids = {begin, visit, answered, NULL};
