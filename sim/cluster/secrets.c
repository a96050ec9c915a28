/* What members may send to a stranger's port: no handover while the policy isolates, and no key but that port's own.
 * The keys are learned from the wire and the devices, and never from the product's records. */
#include <sys/random.h>

#include "cluster/state.h"
#include "cluster/stranger.h"
#include "db/m_keys.h"
#include "db/policy.h"
#include "ha/state.h"

enum { GUESSABLE_KEYS = 0x100 }; /* What stories set by hand is no secret. */

static GRand *entropy;

/* In the place of the C library's, so that the members' secrets follow from the seed like all else. */
ssize_t getrandom(void *buffer, size_t size, unsigned flags G_GNUC_UNUSED)
{
    for (uint8_t *byte = buffer; byte < (uint8_t *)buffer + size; byte++)
        *byte = (uint8_t)(entropy ? g_rand_int(entropy) : g_random_int());
    return (ssize_t)size;
}

void secrets_begin(Sim *sim)
{
    entropy = g_rand_new_with_seed(sim->setup.seed);
    sim->secrets = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void secrets_end(Sim *sim)
{
    g_clear_pointer(&entropy, g_rand_free);
    g_hash_table_unref(sim->secrets);
}

void secrets_learn(Sim *sim, uint64_t key, const FabPort *owner)
{
    if (key >= GUESSABLE_KEYS && !g_hash_table_contains(sim->secrets, &key))
        g_hash_table_insert(sim->secrets, g_memdup2(&key, sizeof key), (void *)owner);
}

static void check_for_keys(Sim *sim, const Process *sender, const uint8_t *mad, size_t length)
{
    for (size_t at = 0; g_hash_table_size(sim->secrets) && at + sizeof(uint64_t) <= length; at += sizeof(uint32_t)) {
        uint64_t word;
        void *owner;

        memcpy(&word, mad + at, sizeof word);
        word = be64toh(word);
        if (word && g_hash_table_lookup_extended(sim->secrets, &word, NULL, &owner) && owner != stranger_port(sim))
            sim_fail(sim, "%s sends a stranger the %s%s", sender->name, owner ? "M_Key of " : "SM_Key",
                     owner ? fab_node_name(fab_port_node(owner)) : "");
    }
}

static bool has_any_m_key(const Sim *sim)
{
    for (unsigned host = 0; host < sim->hosts->len; host++)
        if (fab_port_view(sim_host(sim, host)).mkey)
            return true;
    return false;
}

/* With no quorum, it may have missed the tenants. Or it doubts its policy, and has nothing to tell a
 * stranger from its own cluster's successor by. */
static bool may_not_know_better(const Process *process)
{
    const Role *role = process->member->role;
    const DbView *view = role->journal.working;

    if (role->tenure.epoch && !role->journal.is_holding_over)
        return false;
    Policy policy = {.partitions = partitions_new()};

    db_policy_follow(&policy, NULL, view);

    bool isolates = policy.revision && partitions_isolate(policy.partitions);

    policy_clear(&policy);
    return !isolates ||
           (role->tenure.is_policy_stale && !(has_any_m_key(process->sim) && db_key_secret_get(view).exists));
}

void secrets_check_arrival(Sim *sim, const Process *sender, const FabPort *port, const uint8_t *mad, size_t length)
{
    Smp smp;
    uint16_t status;
    bool is_sm_info = be16toh(((const struct umad_hdr *)mad)->attr_id) == UMAD_SM_ATTR_SM_INFO &&
                      ((const struct umad_hdr *)mad)->mgmt_class != UMAD_CLASS_SUBN_ADM &&
                      smp_decode(mad, length, &smp, &status);

    if (is_sm_info)
        secrets_learn(sim, sm_info_decode(&smp.data).key, NULL);
    if (port != stranger_port(sim) || process_on(sim, fab_port_node(port)))
        return;
    check_for_keys(sim, sender, mad, length);
    if (is_sm_info && smp.method == UMAD_METHOD_SET && smp.modifier == SM_INFO_HANDOVER && sender->member &&
        tenants_surely_isolate(sim) && !may_not_know_better(sender))
        sim_fail(sim, "%s hands the role to a stranger while the policy isolates", sender->name);
}
