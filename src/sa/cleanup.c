#include "sa/cleanup.h"

#include "sa/bounds.h"

/* What is left to look at for one port. */
typedef struct {
    uint64_t port_guid; /* First, so that a chore is its own key. */
    GArray *guids;      /* Its own and its aliases, whose groups are still to be listed. NULL until it has begun. */
    uint64_t guid;      /* The one whose groups `mgids` has. */
    GArray *mgids;
} Chore;

static void start_again(Chore *chore)
{
    g_clear_pointer(&chore->guids, g_array_unref);
    g_clear_pointer(&chore->mgids, g_array_unref);
}

static void chore_free(void *chore)
{
    start_again(chore);
    g_free(chore);
}

void cleanup_init(Cleanup *cleanup)
{
    *cleanup = (Cleanup){G_QUEUE_INIT, g_hash_table_new_full(g_int64_hash, g_int64_equal, chore_free, NULL)};
}

void cleanup_clear(Cleanup *cleanup)
{
    g_queue_clear(&cleanup->chores);
    g_hash_table_unref(cleanup->by_guid);
}

void cleanup_note_port(Cleanup *cleanup, uint64_t guid)
{
    Chore *chore = g_hash_table_lookup(cleanup->by_guid, &guid);

    if (chore) {
        start_again(chore);
        return;
    }
    chore = g_memdup2(&(Chore){.port_guid = guid}, sizeof *chore);
    g_hash_table_add(cleanup->by_guid, chore);
    g_queue_push_tail(&cleanup->chores, chore);
}

static void note_holder(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *cleanup)
{
    cleanup_note_port(cleanup, key->id[0]);
}

void cleanup_note_all_ports(Cleanup *cleanup, const Subnet *subnet, const Ledger *ledger)
{
    g_autoptr(GArray) guids = tally_owners(ledger->groups_by_port);

    for (unsigned i = 0; i < guids->len; i++)
        cleanup_note_port(cleanup, g_array_index(guids, uint64_t, i));
    db_scan(subnet->view, DB_KEY(DB_ALIAS_BLOCK, 0), 0, note_holder, cleanup);
    db_scan(subnet->view, DB_KEY(DB_SUBSCRIPTION, 0), 0, note_holder, cleanup);
    db_scan(subnet->view, DB_KEY(DB_LAPSE, 0), 0, note_holder, cleanup);
}

typedef struct {
    const Subnet *subnet;
    Ledger *ledger;
    Chore *chore;
    unsigned work;
} Slice;

/* A port that turns up with the GUID of an alias outranks it, and its groups are its own. */
static void list_aliases(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Slice *slice = user;
    AliasBlock aliases = db_alias_block_of(after);

    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        if (aliases.guids[i] && !fabric_port(slice->subnet->fabric, aliases.guids[i]))
            g_array_append_val(slice->chore->guids, aliases.guids[i]);
}

static void free_aliases(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *ledger)
{
    ledger_put_aliases(ledger, key->id[0], (unsigned)key->id[1], &(AliasBlock){0});
}

static void begin(Slice *slice)
{
    Chore *chore = slice->chore;

    chore->guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    db_scan(slice->subnet->view, DB_KEY(DB_ALIAS_BLOCK, chore->port_guid), 1, list_aliases, slice);
    g_array_append_val(chore->guids, chore->port_guid);
    if (fabric_port(slice->subnet->fabric, chore->port_guid))
        return;
    db_delete_all(slice->ledger->batch, DB_KEY(DB_SUBSCRIPTION, chore->port_guid), 1);
    db_delete(slice->ledger->batch, DB_KEY(DB_LAPSE, chore->port_guid));
}

static void check_groups(Slice *slice)
{
    Chore *chore = slice->chore;
    Ledger *ledger = slice->ledger;
    const Port *port = subnet_port(slice->subnet, (SaGid){slice->subnet->policy.options.subnet_prefix, chore->guid});
    unsigned left = chore->mgids->len;
    Group group;

    while (left && slice->work < SA_CLEANUP_SLICE) {
        unsigned memberships = ledger->memberships.total;

        if (db_group_get(ledger->view, g_array_index(chore->mgids, Gid, --left), &group) &&
            !(port && port_membership(port, group.parameters.pkey)))
            ledger_remove_member(ledger, &group, chore->guid);
        slice->work += MAX(memberships - ledger->memberships.total, 1); /* A group that ends takes its listeners. */
    }
    g_array_set_size(chore->mgids, left);
    if (!left)
        g_clear_pointer(&chore->mgids, g_array_unref);
}

/* False if the slice ended first. */
static bool work_on(Slice *slice)
{
    Chore *chore = slice->chore;

    if (!chore->guids)
        begin(slice);
    while (chore->mgids || chore->guids->len) {
        if (slice->work >= SA_CLEANUP_SLICE)
            return false;
        if (!chore->mgids) {
            chore->guid = g_array_index(chore->guids, uint64_t, chore->guids->len - 1);
            chore->mgids = tally_items(slice->ledger->groups_by_port, chore->guid);
            g_array_set_size(chore->guids, chore->guids->len - 1);
        }
        check_groups(slice);
    }
    /* The aliases go last, so that no other port can take one that is still in groups. */
    if (!fabric_port(slice->subnet->fabric, chore->port_guid))
        db_scan(slice->subnet->view, DB_KEY(DB_ALIAS_BLOCK, chore->port_guid), 1, free_aliases, slice->ledger);
    return true;
}

void cleanup_run(Cleanup *cleanup, const Subnet *subnet, Ledger *ledger)
{
    for (Slice slice = {.subnet = subnet, .ledger = ledger}; slice.work < SA_CLEANUP_SLICE && cleanup_is_due(cleanup);
         slice.work++) {
        slice.chore = g_queue_pop_head(&cleanup->chores);
        if (work_on(&slice))
            g_hash_table_remove(cleanup->by_guid, slice.chore);
        else
            g_queue_push_tail(&cleanup->chores, slice.chore);
    }
}
