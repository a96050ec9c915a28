#include "sm/m_keys.h"

typedef struct {
    uint64_t id, value;
} Pair;

struct MKeys {
    GHashTable *proven; /* Pairs: a port GUID and the key that last worked there. */
    GHashTable *uses;   /* Pairs: a key and how many records have it. */
    KeySecret secret;
    KeyChange change;
    Renewal renewal;
};

static uint64_t value_of(GHashTable *pairs, uint64_t id)
{
    const Pair *pair = g_hash_table_lookup(pairs, &id);

    return pair ? pair->value : 0;
}

static void set_value(GHashTable *pairs, uint64_t id, uint64_t value)
{
    if (value)
        g_hash_table_add(pairs, g_memdup2(&(Pair){id, value}, sizeof(Pair)));
    else
        g_hash_table_remove(pairs, &id);
}

MKeys *m_keys_new(void)
{
    MKeys *keys = g_new0(MKeys, 1);

    keys->proven = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    keys->uses = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    keys->change.ports = g_ptr_array_new();
    return keys;
}

void m_keys_free(MKeys *keys)
{
    g_hash_table_unref(keys->proven);
    g_hash_table_unref(keys->uses);
    g_ptr_array_unref(keys->change.ports);
    g_free(keys);
}

static void count_uses(GHashTable *uses, GBytes *record, int change)
{
    PortKeys keys = db_m_keys_of(record);

    if (keys.key)
        set_value(uses, keys.key, value_of(uses, keys.key) + (uint64_t)change);
    if (keys.previous)
        set_value(uses, keys.previous, value_of(uses, keys.previous) + (uint64_t)change);
}

static void follow_record(const DbKey *key G_GNUC_UNUSED, GBytes *before, GBytes *after, void *uses)
{
    count_uses(uses, before, -1);
    count_uses(uses, after, 1);
}

void m_keys_follow(MKeys *keys, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_M_KEY, 0), 0, follow_record, keys->uses);
    if (db_get(before, DB_KEY(DB_KEY_SECRET, 0)) != db_get(after, DB_KEY(DB_KEY_SECRET, 0)))
        keys->secret = db_key_secret_get(after);
}

void m_keys_forget_own_work(MKeys *keys)
{
    g_hash_table_remove_all(keys->proven);
}

static void note_change(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                        void *has_changed)
{
    *(bool *)has_changed = true;
}

bool m_keys_have_changed(const DbView *before, const DbView *after)
{
    bool has_changed = false;

    db_compare(before, after, DB_KEY(DB_M_KEY, 0), 0, note_change, &has_changed);
    db_compare(before, after, DB_KEY(DB_KEY_SECRET, 0), 0, note_change, &has_changed);
    return has_changed;
}

KeyChange *m_keys_change(Sm *sm)
{
    return &sm->m_keys->change;
}

Renewal *m_keys_renewal(Sm *sm)
{
    return &sm->m_keys->renewal;
}

const KeySecret *m_keys_secret(const Sm *sm)
{
    return &sm->m_keys->secret;
}

bool m_key_is_derived(const Sm *sm, uint64_t port_guid, uint64_t key)
{
    return key && m_keys_secret(sm)->exists && key == key_secret_m_key(m_keys_secret(sm), port_guid);
}

/* Whatever is at the end of a cable reads the key of an SMP. So where ports have keys of their own, the only keys that
 * are tried on a guess are those that several ports share, from before `m_key auto`. */
static bool may_guess(const Sm *sm, uint64_t key)
{
    return !(sm->policy.options.is_m_key_auto || m_keys_secret(sm)->exists) || key == sm->policy.options.m_key ||
           value_of(sm->m_keys->uses, key) > 1;
}

/* Any key opens a port that has none, so 0 is never worth a try. */
static void ring_add(KeyRing *ring, uint64_t key)
{
    for (unsigned i = 0; i < ring->count; i++)
        if (ring->keys[i] == key)
            return;
    if (key && ring->count < KEY_RING_KEYS)
        ring->keys[ring->count++] = key;
}

bool key_ring_take(KeyRing *ring, uint64_t *key)
{
    if (ring->taken == ring->count)
        return false;
    *key = ring->keys[ring->taken++];
    return true;
}

static const Port *agent(const Port *port)
{
    return port && port->node->sw ? port->node->ports : port;
}

static void add_keys_of(const Sm *sm, KeyRing *ring, const Port *port, uint64_t guid)
{
    PortKeys recorded = g_hash_table_size(sm->m_keys->uses) ? db_m_keys_get(sm->view, guid) : (PortKeys){0};

    ring_add(ring, value_of(sm->m_keys->proven, guid));
    ring_add(ring, port ? port->info.settings.m_key : 0);
    ring_add(ring, recorded.key);
    ring_add(ring, recorded.previous);
}

/* A probe is sent before it is known who gets it. A port with a derived key answers one that has none. */
static void add_keys_beyond(const Sm *sm, KeyRing *ring, const Port *near)
{
    const Port *last = agent(near->peer), *like = last ? last : agent(near); /* A new one may have its neighbour's. */
    KeyRing keys = {0};

    add_keys_of(sm, &keys, like, like->guid);
    for (uint64_t key; key_ring_take(&keys, &key);)
        if (last ? !m_key_is_derived(sm, last->guid, key) : may_guess(sm, key))
            ring_add(ring, key);
}

static KeyRing likely_keys(const Sm *sm, const Port *port, bool is_probe)
{
    const Port *target = agent(is_probe ? sm->self : port);
    KeyRing ring = {0};

    if (is_probe && port)
        add_keys_beyond(sm, &ring, port);
    else if (target || is_probe)
        add_keys_of(sm, &ring, target, target ? target->guid : sm->port_guid);
    ring_add(&ring, sm->policy.options.m_key);
    return ring;
}

uint64_t m_key_of(const Sm *sm, const Port *port)
{
    return likely_keys(sm, port, false).keys[0];
}

uint64_t m_key_of_self(const Sm *sm)
{
    return likely_keys(sm, NULL, true).keys[0];
}

static bool is_probe(const Smp *smp)
{
    return smp->attribute == UMAD_SM_ATTR_NODE_INFO;
}

uint64_t m_key_for_smp(const Sm *sm, const Port *port, const Smp *smp)
{
    return likely_keys(sm, port, is_probe(smp)).keys[0];
}

static bool tells_key(const Port *port, const Smp *smp)
{
    return smp->attribute == UMAD_SM_ATTR_PORT_INFO && port == agent(port);
}

bool m_key_may_be_wrong(const Port *port, const Smp *smp, SmpOutcome outcome, const SmpData *answer)
{
    return outcome == SMP_TIMED_OUT || (outcome == SMP_OK && smp->method == UMAD_METHOD_GET && tells_key(port, smp) &&
                                        port_info_may_hide_m_key(answer));
}

static int by_most_uses(const void *a, const void *b)
{
    const Pair *left = a, *right = b;

    if (left->value != right->value)
        return left->value > right->value ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

static void add_common_keys(const Sm *sm, KeyRing *ring)
{
    g_autoptr(GList) uses = g_list_sort(g_hash_table_get_keys(sm->m_keys->uses), by_most_uses);

    for (GList *use = uses; use && ring->count < KEY_RING_KEYS; use = use->next)
        if (may_guess(sm, ((Pair *)use->data)->id))
            ring_add(ring, ((Pair *)use->data)->id);
}

KeyRing m_keys_besides(const Sm *sm, const Port *port, const Smp *smp)
{
    KeyRing likely = likely_keys(sm, port, is_probe(smp)), ring = {0};

    ring_add(&ring, smp->route.m_key);
    ring.taken = ring.count;
    for (uint64_t key; key_ring_take(&likely, &key);)
        ring_add(&ring, key);
    /* A master that had no quorum may have given it, and left no record. */
    if (!is_probe(smp) && m_keys_secret(sm)->exists)
        ring_add(&ring, key_secret_m_key(m_keys_secret(sm), agent(port)->guid));
    /* Each wrong key costs a timeout, so a port that has shown its own and then falls silent is spared the rest. */
    if (is_probe(smp) || !agent(port)->info.settings.m_key || smp->attribute == UMAD_SM_ATTR_PORT_INFO)
        add_common_keys(sm, &ring);
    return ring;
}

void m_keys_learn(Sm *sm, const Port *port, const Smp *smp, const SmpData *answer, bool has_tried_others)
{
    GHashTable *proven = sm->m_keys->proven;

    if (is_probe(smp)) {
        uint64_t guid = node_info_decode(answer).port_guid;

        /* A port that is not protected answers any key, so this must not displace what is known. */
        if (has_tried_others || !fabric_port(sm->fabric, guid))
            set_value(proven, guid, smp->route.m_key);
    } else if (tells_key(port, smp)) {
        set_value(proven, port->guid, port_info_m_key(smp->method == UMAD_METHOD_SET ? &smp->data : answer));
    } else if (has_tried_others) {
        set_value(proven, agent(port)->guid, smp->route.m_key);
    }
}
