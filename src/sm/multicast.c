#include "sm/multicast.h"

#include "db/groups.h"
#include "route/tree.h"
#include "sm/mft.h"

static void mark_member(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    Sm *sm = user;

    if (key->id[0] >= MLID_FIRST && key->id[0] <= MLID_LAST) {
        bit_set(sm->stale_mlids, (unsigned)key->id[0] - MLID_FIRST, true);
        sm->wants_trees = true;
    }
}

void multicast_follow(Sm *sm, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_GROUP_MEMBER, 0), 0, mark_member, sm);
}

void multicast_mark_all(Sm *sm)
{
    memset(sm->stale_mlids, 0xff, sm->mft_blocks * MFT_BLOCK_MLIDS / 8);
}

/* One block of every switch, while it is planned. */
typedef struct {
    Sm *sm;
    RouteTrees *trees;
    uint8_t **rows; /* By switch. */
    GArray *switches, *branches;
} Draft;

static uint8_t *row_of(const Draft *draft, uint32_t at, unsigned mlid)
{
    return draft->rows[at] + mlid % MFT_BLOCK_MLIDS * mft_row_bytes(draft->sm->layout->switches[at]->info.port_count);
}

static void add_member(uint64_t port_guid, bool is_receiver, void *user)
{
    Draft *draft = user;
    Port *port = fabric_port(draft->sm->fabric, port_guid), *attachment = port ? port_attachment(port) : NULL;

    if (!attachment)
        return;
    RouteBranch branch = {node_notes(attachment->node)->index, attachment->number};

    g_array_append_val(draft->switches, branch.at);
    if (is_receiver)
        g_array_append_val(draft->branches, branch);
}

static void plan_tree(Draft *draft, uint16_t mlid)
{
    const Layout *layout = draft->sm->layout;

    g_array_set_size(draft->switches, 0);
    g_array_set_size(draft->branches, 0);
    db_mlid_scan(draft->sm->view, mlid, add_member, draft);
    if (draft->switches->len)
        route_tree(draft->trees, mlid, (uint32_t *)draft->switches->data, draft->switches->len, draft->branches);
    for (uint32_t at = 0; at < layout->graph.switch_count; at++)
        memset(row_of(draft, at, mlid), 0, mft_row_bytes(layout->switches[at]->info.port_count));
    for (unsigned i = 0; i < draft->branches->len; i++) {
        RouteBranch branch = g_array_index(draft->branches, RouteBranch, i);

        bit_set(row_of(draft, branch.at, mlid), branch.port, true);
    }
}

static void store_block(Sm *sm, Node *node, unsigned block, const uint8_t *rows)
{
    static const uint8_t empty[MFT_MAX_BLOCK_BYTES];
    const uint8_t *before = table_part(node->sw->mft_blocks, block);
    size_t bytes = mft_block_bytes(node);

    if (memcmp(before ? before : empty, rows, bytes) == 0)
        return;
    mft_remember(sm, node, block);
    if (memcmp(empty, rows, bytes) == 0)
        db_delete(sm->batch, DB_KEY(DB_MFT_BLOCK, node->info.guid, block));
    else
        db_put(sm->batch, DB_KEY(DB_MFT_BLOCK, node->info.guid, block), rows, bytes);
}

static void plan_block(Draft *draft, unsigned block)
{
    Sm *sm = draft->sm;
    const Layout *layout = sm->layout;

    sm->mft_blocks = MAX(sm->mft_blocks, block + 1);
    for (uint32_t at = 0; at < layout->graph.switch_count; at++)
        mft_planned_block(layout->switches[at], block, draft->rows[at]);
    for (unsigned i = block * MFT_BLOCK_MLIDS; i < (block + 1) * MFT_BLOCK_MLIDS; i++)
        if (bit_is_set(sm->stale_mlids, i))
            plan_tree(draft, (uint16_t)(MLID_FIRST + i));
    for (uint32_t at = 0; at < layout->graph.switch_count; at++)
        store_block(sm, layout->switches[at], block, draft->rows[at]);
}

void multicast_plan(Sm *sm)
{
    static const uint8_t none_stale[MFT_BLOCK_MLIDS / 8];
    const Layout *layout = sm->layout;
    uint32_t count = layout->graph.switch_count;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_full(count, g_free);
    g_autoptr(GArray) switches = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(RouteBranch));

    for (uint32_t at = 0; at < count; at++)
        g_ptr_array_add(rows, g_malloc(mft_block_bytes(layout->switches[at])));
    Draft draft = {sm, route_trees_new(&layout->graph, layout->order), (uint8_t **)rows->pdata, switches, branches};

    for (unsigned block = 0; block < MFT_MAX_BLOCKS; block++)
        if (memcmp(sm->stale_mlids + block * sizeof none_stale, none_stale, sizeof none_stale) != 0)
            plan_block(&draft, block);
    route_trees_free(draft.trees);
    memset(sm->stale_mlids, 0, sizeof sm->stale_mlids);
    sm->wants_trees = false;
}
