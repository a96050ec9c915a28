/* The verbs that wait: for the fabric to have what the policy says, and for the news that events are made from, so that
 * an idle member builds no status. */
#include <inttypes.h>
#include <xxhash.h>

#include "api/cluster/status.h"
#include "api/command.h"
#include "api/events/event_log.h"
#include "api/policy/offers.h"
#include "base/clock.h"

#define MIX(hash, ...)                                                                                                 \
    XXH3_64bits_withSeed((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}), hash)

static uint64_t mix_fabric(uint64_t hash, const Pb__Heartbeat__Fabric *fabric)
{
    for (size_t i = 0; i < fabric->n_marks; i++)
        hash = MIX(hash, fabric->marks[i]->id);
    return MIX(hash, fabric->is_up != 0, fabric->sweeps, fabric->switches, fabric->end_ports,
               fabric->acknowledged_faults, fabric->faults_digest);
}

/* Of all that events are made from. It is taken on every turn, so it must cost next to nothing. */
static uint64_t fingerprint(const Commands *commands)
{
    uint64_t hash = MIX(0, (uint64_t)status_master(commands->role), role_has_quorum(commands->role),
                        fault_board_is_behind(commands->faults));

    FOR_EACH_MEMBER (member, commands->cluster) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(commands->role, member);

        if (heartbeat)
            hash = MIX(hash, member, heartbeat->incarnation, heartbeat->applied_index, heartbeat->is_in_holdover != 0);
        if (heartbeat && heartbeat->fabric)
            hash = mix_fabric(hash, heartbeat->fabric);
    }
    return hash;
}

static GBytes *await_news(Commands *commands, Command *command)
{
    uint64_t now = fingerprint(commands);

    command->deadline_ms = NEVER;
    if (now == g_ascii_strtoull(command->request->operands[0], NULL, 16))
        return NULL;
    return reply_new(EXIT_DONE, status_summary(commands->role, commands->cluster, commands->faults), "%" PRIx64, now);
}

/* This member's files may be about to change the policy. They cannot without a quorum, or while they wait for an absent
 * member. */
static bool has_offer_under_way(const Commands *commands)
{
    for (const GList *link = commands->pending.head; link; link = link->next) {
        const Command *command = link->data;

        if (g_str_equal(command->request->verb, VERB_OFFER) && !command->client)
            return role_has_quorum(commands->role) && !command->awaits_members;
    }
    return false;
}

static GBytes *wait_up(Commands *commands, Command *command)
{
    const char *shortfall = status_shortfall(commands->role);
    int master = status_master(commands->role);

    if (!shortfall && has_offer_under_way(commands))
        shortfall = "the cluster has not taken up this member's files yet";
    if (shortfall && !command->is_overdue)
        return NULL;
    if (master < 0)
        return reply_no_master(commands);
    if (shortfall)
        return reply_new(EXIT_REFUSED, NULL, "The subnet is not up yet: %s. See qsmctl status.", shortfall);
    const char *name = commands->cluster->members[master].name;
    uint64_t epoch = role_epoch(commands->role);

    return reply_new(EXIT_DONE, json_pack("{so sI}", "master", json_text(name), "epoch", (json_int_t)epoch),
                     "The subnet is up. %s is master (epoch %" PRIu64 ").", name, epoch);
}

const Verb watch_verbs[] = {{VERB_NEWS, 1, await_news}, {"wait-up", 0, wait_up}, {0}};
