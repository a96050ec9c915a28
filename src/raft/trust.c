/* Keeps one note in the identity for the owner, and tells the other members what has become of it. */
#include "raft/parts.h"

enum { RETRY_MS = 1000 };

/* A write that fails may have reached the disk all the same, so it is repeated whatever is wanted by then. The log goes
 * on meanwhile: it has room set aside, and the quorum may need it. */
static void store(Consensus *consensus, bool has_trust)
{
    Trust *trust = &consensus->trust;
    LogIdentity identity = consensus->forming.identity;

    if (trust->is_unwritten ? consensus->shim.now_ms < trust->retry_ms : identity.has_trust == has_trust)
        return;
    identity.has_trust = has_trust;
    trust->is_unwritten = !startup_save_identity(consensus, &identity, NULL);
    trust->retry_ms = consensus->shim.now_ms + RETRY_MS;
}

void consensus_keep_trust(Consensus *consensus, int64_t now_ms, LogTrust wanted)
{
    Trust *trust = &consensus->trust;
    LogTrust before = trust->own;

    consensus->shim.now_ms = now_ms;
    /* A state that is still catching up may be from before the trust ended. */
    if (!consensus->status.is_caught_up)
        wanted = (LogTrust){0};
    if (consensus->cluster.members[consensus->cluster.self].is_leaving)
        wanted = (LogTrust){TRUST_ERASED, TRUST_FOR_GOOD};
    if (!shim_is_running(&consensus->shim))
        wanted = (LogTrust){0};
    if (wanted.state != TRUST_UNKNOWN)
        store(consensus, wanted.state == TRUST_STORED);
    trust->own = trust->is_unwritten ? (LogTrust){0} : wanted;
    if (trust->own.state == before.state && trust->own.round == before.round)
        return;
    greeting_send_all(consensus);
    consensus->shim.hooks.wake(consensus->shim.hooks.user);
}

void trust_describe(const Consensus *consensus, LogStatus *status)
{
    status->has_trust = consensus->forming.identity.has_trust;
    for (unsigned seat = 0; seat < CLUSTER_MAX_MEMBERS; seat++)
        status->trusts[seat] =
            forming_is_fellow(&consensus->forming, seat) ? consensus->reports[seat].trust : (LogTrust){0};
    status->trusts[consensus->cluster.self] = consensus->trust.own;
    if (consensus->trust.is_unwritten && !*status->problem)
        g_snprintf(status->problem, sizeof status->problem,
                   "cannot write the identity file in %s; check the disk and its free space",
                   consensus->shim.store->name);
}
