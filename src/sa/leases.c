#include "sa/leases.h"

#include "base/clock.h"
#include "db/services.h"
#include "sa/key_table.h"

typedef struct {
    DbKey service; /* First, so that a lease is its own key. */
    int64_t end_ms;
} Lease;

struct Leases {
    GHashTable *by_service; /* It owns them. */
    GTree *by_end;
};

typedef struct {
    Leases *leases;
    int64_t now_ms;
} Follower;

static int compare_ends(const void *left, const void *right)
{
    const Lease *a = left, *b = right;

    if (a->end_ms != b->end_ms)
        return a->end_ms < b->end_ms ? -1 : 1;
    return memcmp(a->service.id, b->service.id, sizeof a->service.id);
}

Leases *leases_new(void)
{
    Leases *leases = g_new(Leases, 1);

    leases->by_service = key_table_new();
    leases->by_end = g_tree_new(compare_ends);
    return leases;
}

void leases_free(Leases *leases)
{
    g_tree_unref(leases->by_end);
    g_hash_table_unref(leases->by_service);
    g_free(leases);
}

static void follow_service(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Follower *follower = user;
    Leases *leases = follower->leases;
    Lease *lease = g_hash_table_lookup(leases->by_service, key);
    Service service;

    if (lease) {
        g_tree_remove(leases->by_end, lease);
        g_hash_table_remove(leases->by_service, key);
    }
    if (!db_service_of(key, after, &service) || service.record.lease_s == SERVICE_ENDLESS)
        return;
    lease = g_new(Lease, 1);
    *lease = (Lease){*key, follower->now_ms + (int64_t)service.record.lease_s * 1000};
    g_hash_table_add(leases->by_service, lease);
    g_tree_insert(leases->by_end, lease, lease);
}

void leases_follow(Leases *leases, int64_t now_ms, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_SERVICE, 0), 0, follow_service, &(Follower){leases, now_ms});
}

uint32_t leases_left_s(const Leases *leases, int64_t now_ms, const DbKey *service)
{
    const Lease *lease = g_hash_table_lookup(leases->by_service, service);

    return lease ? (uint32_t)((MAX(lease->end_ms - now_ms, 0) + 999) / 1000) : SERVICE_ENDLESS;
}

int64_t leases_next_end(const Leases *leases)
{
    GTreeNode *first = g_tree_node_first(leases->by_end);

    return first ? ((const Lease *)g_tree_node_key(first))->end_ms : NEVER;
}

void leases_scan_ended(const Leases *leases, int64_t now_ms, void (*found)(const DbKey *service, void *user),
                       void *user)
{
    for (GTreeNode *node = g_tree_node_first(leases->by_end); node; node = g_tree_node_next(node)) {
        const Lease *lease = g_tree_node_key(node);

        if (lease->end_ms > now_ms)
            break;
        found(&lease->service, user);
    }
}
