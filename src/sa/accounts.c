#include "sa/accounts.h"

enum { COMING_PORTS = 1024 }; /* Ports that are switched on later have a reserve too. */

typedef struct {
    uint64_t port_guid; /* First, so that an account is its own key. */
    unsigned held;
} Account;

void accounts_init(Accounts *accounts, Bounds bounds)
{
    *accounts =
        (Accounts){.bounds = bounds, .by_port = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
}

void accounts_clear(Accounts *accounts)
{
    g_hash_table_unref(accounts->by_port);
}

void accounts_charge(Accounts *accounts, uint64_t port_guid)
{
    accounts->total++;
    if (!port_guid)
        return;
    Account *account = g_hash_table_lookup(accounts->by_port, &port_guid);

    if (!account) {
        account = g_memdup2(&(Account){.port_guid = port_guid}, sizeof *account);
        g_hash_table_add(accounts->by_port, account);
    }
    accounts->sure_total += account->held++ < accounts->bounds.sure;
}

void accounts_refund(Accounts *accounts, uint64_t port_guid)
{
    accounts->total--;
    if (!port_guid)
        return;
    Account *account = g_hash_table_lookup(accounts->by_port, &port_guid);

    accounts->sure_total -= --account->held < accounts->bounds.sure;
    if (!account->held)
        g_hash_table_remove(accounts->by_port, account);
}

unsigned accounts_held(const Accounts *accounts, uint64_t port_guid)
{
    const Account *account = g_hash_table_lookup(accounts->by_port, &port_guid);

    return account ? account->held : 0;
}

/* What the ports are sure of and have not taken yet. A quarter of the whole is always open to all. */
static unsigned reserve(const Accounts *accounts, const Fabric *fabric)
{
    const Bounds *bounds = &accounts->bounds;
    unsigned promised =
        MIN((g_hash_table_size(fabric->ports_by_guid) + COMING_PORTS) * bounds->sure, bounds->in_all / 4 * 3);

    return promised - MIN(promised, accounts->sure_total);
}

Room accounts_room(const Accounts *accounts, const Fabric *fabric, uint64_t port_guid)
{
    const Bounds *bounds = &accounts->bounds;
    unsigned held = accounts_held(accounts, port_guid);

    if (held >= bounds->per_port)
        return ROOM_NONE_FOR_PORT;
    unsigned kept = held < bounds->sure ? 0 : reserve(accounts, fabric);

    return accounts->total + kept < bounds->in_all ? ROOM_FREE : ROOM_NONE_IN_ALL;
}

const Port *accounts_largest(const Accounts *accounts, const Fabric *fabric,
                             bool (*counts)(const Port *port, const void *user), const void *user)
{
    const Port *largest = NULL;
    unsigned most = 0;
    GHashTableIter at;
    void *key;

    for (g_hash_table_iter_init(&at, accounts->by_port); g_hash_table_iter_next(&at, &key, NULL);) {
        const Account *account = key;

        if (largest && (account->held < most || (account->held == most && account->port_guid > largest->guid)))
            continue;
        const Port *port = fabric_port(fabric, account->port_guid);

        if (port && (!counts || counts(port, user))) {
            largest = port;
            most = account->held;
        }
    }
    return largest;
}
