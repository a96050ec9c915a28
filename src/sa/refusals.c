#include "sa/refusals.h"

/* The latest of a port's refusals that share a cause. */
typedef struct {
    JoinOutcome outcome;
    int64_t at_ms;
} Refusal;

void refusals_init(Refusals *refusals)
{
    refusals->by_port = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_array_unref);
}

void refusals_clear(Refusals *refusals)
{
    g_hash_table_unref(refusals->by_port);
}

bool refusals_exist(const Refusals *refusals)
{
    return g_hash_table_size(refusals->by_port) > 0;
}

static bool replaces(const JoinOutcome *newer, const JoinOutcome *older)
{
    bool are_joins = older->pkey && (newer->pkey || !newer->is_fault);

    return (are_joins && newer->mgid.prefix == older->mgid.prefix && newer->mgid.id == older->mgid.id) ||
           (newer->is_fault && newer->kind == older->kind && newer->pkey == older->pkey &&
            newer->is_broadcast == older->is_broadcast);
}

void refusals_note(Refusals *refusals, int64_t now_ms, const JoinOutcome *outcome)
{
    if (!outcome->port_guid || (!outcome->is_fault && !refusals_exist(refusals)))
        return;
    GArray *own = g_hash_table_lookup(refusals->by_port, &outcome->port_guid);

    for (unsigned i = own ? own->len : 0; i--;)
        if (replaces(outcome, &g_array_index(own, Refusal, i).outcome))
            g_array_remove_index(own, i);
    if (!outcome->is_fault)
        return;
    if (!own) {
        own = g_array_new(FALSE, FALSE, sizeof(Refusal));
        g_hash_table_insert(refusals->by_port, g_memdup2(&outcome->port_guid, sizeof outcome->port_guid), own);
    }
    if (own->len < MAX_PORT_REFUSALS)
        g_array_append_val(own, ((Refusal){*outcome, now_ms}));
}

void refusals_review(Refusals *refusals, const Subnet *subnet, int64_t now_ms,
                     void (*found)(const Port *port, const JoinOutcome *outcome, void *user), void *user)
{
    GHashTableIter at;
    void *guid, *value;

    for (g_hash_table_iter_init(&at, refusals->by_port); g_hash_table_iter_next(&at, &guid, &value);) {
        const Port *port = fabric_port(subnet->fabric, *(const uint64_t *)guid);
        GArray *own = value;

        for (unsigned i = own->len; i--;) {
            const Refusal *refusal = &g_array_index(own, Refusal, i);

            if (port && now_ms - refusal->at_ms < REFUSAL_LIFE_MS &&
                (!refusal->outcome.pkey || port_membership(port, refusal->outcome.pkey)))
                found(port, &refusal->outcome, user);
            else
                g_array_remove_index(own, i);
        }
        if (!own->len)
            g_hash_table_iter_remove(&at);
    }
}
