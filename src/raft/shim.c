#include "raft/shim.h"

#include <string.h>

enum { TICK_MS = HEARTBEAT_MS / 2 }; /* How finely the election timer is read. */
enum { INSTALL_SNAPSHOT_MS = 10000, CATCH_UP_MS = 10 };

void shim_fail(Shim *shim, Fault fault, const char *format, ...)
{
    va_list arguments;

    if (*shim->failure)
        return;
    shim->fault = fault;
    va_start(arguments, format);
    g_vsnprintf(shim->failure, sizeof shim->failure, format, arguments);
    va_end(arguments);
}

raft_id shim_new_id(const Shim *shim)
{
    return shim->store->random(shim->store) | 1;
}

bool shim_is_running(const Shim *shim)
{
    return shim->stage == SHIM_RUNNING && !*shim->failure;
}

bool shim_leads(const Shim *shim)
{
    return shim_is_running(shim) && shim->raft.state == RAFT_LEADER;
}

int shim_member_of(const Shim *shim, raft_id id)
{
    for (unsigned i = 0; id != 0 && i < shim->cluster->count; i++)
        if (shim->fellows[i].id == id)
            return (int)i;
    return -1;
}

int shim_leader(Shim *shim)
{
    raft_id id = 0;
    const char *address = NULL;

    if (shim_leads(shim))
        return (int)shim->cluster->self;
    /* libraft goes on naming the last leader after the term has moved on. */
    if (shim_is_running(shim) && shim->leader_term == raft_current_term(&shim->raft))
        raft_leader(&shim->raft, &id, &address);
    return shim_member_of(shim, id);
}

bool shim_is_voter(const Shim *shim, raft_id id)
{
    const struct raft_configuration *configuration = &shim->raft.configuration;

    for (unsigned i = 0; i < configuration->n; i++)
        if (configuration->servers[i].id == id)
            return configuration->servers[i].role == RAFT_VOTER;
    return false;
}

bool shim_is_standby(const Shim *shim)
{
    const struct raft_server *own = shim_find_server(shim, shim->cluster->self);

    return own && own->id == shim->raft.id && own->role == RAFT_STANDBY;
}

unsigned shim_count_voters(const struct raft_configuration *configuration)
{
    unsigned voters = 0;

    for (unsigned i = 0; i < configuration->n; i++)
        voters += configuration->servers[i].role == RAFT_VOTER;
    return voters;
}

const struct raft_server *shim_find_server(const Shim *shim, unsigned member)
{
    const struct raft_configuration *configuration = &shim->raft.configuration;

    for (unsigned i = 0; i < configuration->n; i++)
        if (strcmp(configuration->servers[i].address, shim->cluster->members[member].name) == 0)
            return &configuration->servers[i];
    return NULL;
}

bool shim_has_committed_in_term(const Shim *shim)
{
    return shim->own_term == raft_current_term(&shim->raft) && raft_commit_index(&shim->raft) >= shim->own_index;
}

raft_index shim_settled_index(Shim *shim)
{
    raft_index committed = raft_commit_index(&shim->raft);

    if (shim_leads(shim) && (committed == raft_last_index(&shim->raft) || shim_has_committed_in_term(shim)))
        return committed;
    return 0;
}

void shim_set_fellow(Shim *shim, unsigned member, raft_id id)
{
    Fellow *fellow = &shim->fellows[member];

    if (fellow->is_present ? fellow->id == id : id == 0)
        return;
    fellow->is_present = id != 0;
    shim_forget_sent(fellow);
    bulk_receiver_clear(&fellow->incoming);
    if (shim->held_snapshot_sender == member)
        g_clear_pointer(&shim->held_snapshot, g_bytes_unref);
    if (id == 0)
        return;
    fellow->id = id;
    if (shim_leads(shim)) { /* It need not wait for the next heartbeat. */
        raft_set_heartbeat_timeout(&shim->raft, 0);
        shim->tick(&shim->io);
        raft_set_heartbeat_timeout(&shim->raft, HEARTBEAT_MS);
    }
}

static int io_init(struct raft_io *io G_GNUC_UNUSED, raft_id id G_GNUC_UNUSED, const char *address G_GNUC_UNUSED)
{
    return 0;
}

static int io_start(struct raft_io *io, unsigned tick_ms G_GNUC_UNUSED, raft_io_tick_cb tick, raft_io_recv_cb receive)
{
    Shim *shim = SHIM_OF(io, io);

    shim->tick = tick;
    shim->receive = receive;
    return 0;
}

static raft_time io_time(struct raft_io *io)
{
    return (raft_time)SHIM_OF(io, io)->now_ms;
}

static int io_random(struct raft_io *io, int least, int limit)
{
    LogStore *store = SHIM_OF(io, io)->store;

    return least + (int)(store->random(store) % (unsigned)(limit - least));
}

void shim_open(Shim *shim, raft_id id, LogFormat format, bool erase)
{
    shim->io = (struct raft_io){
        .version = 2, .init = io_init, .start = io_start, .send = shim_send, .time = io_time, .random = io_random};
    if (!shim_disk_open(shim, format, erase))
        return;
    shim->fsm.version = 1;
    if (raft_init(&shim->raft, &shim->io, &shim->fsm, id, shim->cluster->members[shim->cluster->self].name) != 0)
        g_error("out of memory");
    shim->stage = SHIM_OPEN;
    shim->terms = terms_new();
    shim->fellows[shim->cluster->self].id = id;
    raft_set_heartbeat_timeout(&shim->raft, HEARTBEAT_MS);
    raft_set_election_timeout(&shim->raft, ELECTION_MS);
    raft_set_install_snapshot_timeout(&shim->raft, INSTALL_SNAPSHOT_MS);
    raft_set_pre_vote(&shim->raft, true);
    raft_set_capacity_threshold(&shim->raft, 0); /* Or one dead and one nearly full member would stop all commits. */
    shim_state_attach(shim);
}

void shim_bootstrap(Shim *shim, const uint64_t founders[CLUSTER_MAX_MEMBERS])
{
    struct raft_configuration configuration;
    int result = 0;

    raft_configuration_init(&configuration);
    for (unsigned i = 0; result == 0 && i < shim->cluster->count; i++)
        result = raft_configuration_add(&configuration, founders[i], shim->cluster->members[i].name, RAFT_VOTER);
    if (result != 0)
        shim_fail(shim, FAULT_FINAL,
                  "two members have one id, as when a data folder is copied; empty the folder of each");
    else
        shim_append_configuration(shim, &configuration);
    raft_configuration_close(&configuration);
}

void shim_make_only_voter(Shim *shim)
{
    struct raft_configuration configuration;

    raft_configuration_init(&configuration);
    if (raft_configuration_add(&configuration, shim->raft.id, shim->raft.address, RAFT_VOTER) != 0)
        g_error("out of memory");
    shim_append_configuration(shim, &configuration);
    raft_configuration_close(&configuration);
}

void shim_start(Shim *shim, bool is_founder)
{
    if (*shim->failure)
        return;
    shim->stage = SHIM_RUNNING;
    shim->next_tick_ms = shim->now_ms + TICK_MS;
    if (raft_start(&shim->raft) != 0)
        shim_fail(shim, FAULT_DAMAGE, "cannot load the log (%.70s)", raft_errmsg(&shim->raft));
    else if (is_founder && (raft_current_term(&shim->raft) == 0 || raft_last_index(&shim->raft) == 0))
        shim_fail(shim, FAULT_DAMAGE, "files of the log are missing");
}

/* In libraft only standing for election ends the belief in a leader, and a believer refuses every candidate. */
static void forget_silent_leader(Shim *shim)
{
    if (shim->raft.state == RAFT_FOLLOWER && shim_is_standby(shim) &&
        shim->now_ms - shim->leader_heard_ms >= ELECTION_MS &&
        log_store_defends(shim->store, DEFENCE_STANDBY_FORGETS_LEADER))
        shim->raft.follower_state.current_leader.id = 0;
}

int64_t shim_run(Shim *shim)
{
    writer_run(shim->writer, shim->now_ms);
    shim_receive_held_snapshot(shim);
    if (shim->now_ms - shim->next_tick_ms > TICK_MS && !shim->is_tick_postponed) {
        /* This member was held up. It reads what came meanwhile before it takes the others for silent. */
        shim->is_tick_postponed = true;
        shim->next_tick_ms = shim->now_ms + CATCH_UP_MS;
    }
    if (shim_is_running(shim) && shim->now_ms >= shim->next_tick_ms) {
        shim->is_tick_postponed = false;
        shim->next_tick_ms = shim->now_ms + TICK_MS;
        forget_silent_leader(shim);
        shim->tick(&shim->io);
    }
    shim_announce_commit(shim);
    shim_reap_submissions(shim);
    shim_complete_sends(shim);
    return shim->next_tick_ms;
}

static void on_closed(struct raft *raft)
{
    Shim *shim = SHIM_OF(raft, raft);

    shim->stage = SHIM_CLOSED;
    shim_reap_submissions(shim);
    g_array_unref(shim->applied_sizes);
    g_array_unref(shim->terms);
    for (unsigned i = 0; i < shim->cluster->count; i++)
        shim_set_fellow(shim, i, 0);
    shim->closed(shim->owner);
}

void shim_close(Shim *shim)
{
    if (shim->stage == SHIM_CLOSED || shim->stage == SHIM_CLOSING)
        return;
    shim->stage = SHIM_CLOSING;
    raft_close(&shim->raft, on_closed);
}

void shim_renew(Shim *shim)
{
    *shim = (Shim){.cluster = shim->cluster,
                   .store = shim->store,
                   .hooks = shim->hooks,
                   .closed = shim->closed,
                   .converted = shim->converted,
                   .owner = shim->owner,
                   .now_ms = shim->now_ms,
                   .applied_index = shim->applied_index,
                   .tail = shim->tail,
                   .crashes = shim->crashes};
}
