#include "raft/membership.h"

typedef enum { STEP_NONE, STEP_REMOVE, STEP_ADD, STEP_SEND_LOG, STEP_PROMOTE } Step;

static Step next_step(const Shim *shim, const Fellow *fellow, const struct raft_server *server)
{
    raft_index match = 0;

    if (!fellow->is_present)
        return STEP_NONE;
    if (!server)
        return STEP_ADD;
    if (server->id != fellow->id)
        return log_store_defends(shim->store, DEFENCE_REPLACE_WIPED) ? STEP_REMOVE : STEP_NONE;
    if (server->role == RAFT_SPARE)
        return STEP_SEND_LOG;
    if (server->role == RAFT_STANDBY && raft_match_index(&shim->raft, server->id, &match) == 0 &&
        match >= shim->raft.configuration_committed_index)
        return STEP_PROMOTE; /* libraft waits for the rest of the log itself. */
    return STEP_NONE;
}

static void take_step(Membership *membership, Shim *shim, unsigned member, Step step, raft_id listed_id)
{
    const char *name = shim->cluster->members[member].name;
    raft_id id = shim->fellows[member].id;

    /* A step that fails is due again at the next run. */
    switch (step) {
    case STEP_REMOVE:
        g_message("replacing a member name=%s reason=\"it came back with an empty data folder\"", name);
        raft_remove(&shim->raft, &membership->change, listed_id, NULL);
        break;
    case STEP_ADD:
        raft_add(&shim->raft, &membership->change, id, name, NULL);
        break;
    case STEP_SEND_LOG:
    case STEP_PROMOTE:
        raft_assign(&shim->raft, &membership->change, id, step == STEP_PROMOTE ? RAFT_VOTER : RAFT_STANDBY, NULL);
        break;
    case STEP_NONE:
        break;
    }
}

/* Until an entry of this term commits, an earlier leader's change could still win, with another majority. */
static bool may_step(Shim *shim)
{
    if (!shim_has_committed_in_term(shim) && shim->own_term != raft_current_term(&shim->raft))
        shim_submit(shim, NULL);
    return shim_has_committed_in_term(shim);
}

static bool is_wanted(const Shim *shim, const char *name)
{
    int seat = cluster_find(shim->cluster, name);

    return seat >= 0 && !shim->cluster->members[seat].is_leaving;
}

static const struct raft_server *find_unwanted(const Shim *shim)
{
    const struct raft_configuration *configuration = &shim->raft.configuration;

    for (unsigned i = 0; i < configuration->n; i++)
        if (configuration->servers[i].id != shim->raft.id && !is_wanted(shim, configuration->servers[i].address))
            return &configuration->servers[i];
    return NULL;
}

void membership_run(Membership *membership, Shim *shim)
{
    const struct raft_server *unwanted = find_unwanted(shim);

    if (shim->raft.configuration_uncommitted_index != 0 || shim->raft.leader_state.promotee_id != 0)
        return;
    if (unwanted) {
        if (may_step(shim))
            raft_remove(&shim->raft, &membership->change, unwanted->id, NULL);
        return;
    }
    FOR_EACH_MEMBER (seat, shim->cluster) {
        const struct raft_server *server = shim_find_server(shim, seat);
        Step step = next_step(shim, &shim->fellows[seat], server);

        if (step == STEP_NONE || shim->cluster->members[seat].is_leaving)
            continue;
        if (may_step(shim))
            take_step(membership, shim, seat, step, server ? server->id : 0);
        return;
    }
}

void membership_describe(const Shim *shim, LogStatus *status)
{
    bool is_settled = shim->raft.configuration_uncommitted_index == 0 && shim->raft.configuration.n > 0;

    status->voters = 0;
    FOR_EACH_MEMBER (seat, shim->cluster) {
        const struct raft_server *server = shim_find_server(shim, seat);

        if (server && server->role == RAFT_VOTER)
            status->voters |= 1U << seat;
        if (!server && is_settled && shim->cluster->members[seat].is_leaving)
            status->let_go |= 1U << seat;
    }
}
