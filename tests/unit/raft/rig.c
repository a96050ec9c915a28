#include "unit/raft/rig.h"

#include <glob.h>

static void on_timer(uv_timer_t *timer)
{
    RigMember *member = timer->data;
    int64_t now_ms = clock_now_ms();

    if (member && member->consensus && !member->is_closing) {
        consensus_keep_format(member->consensus, member->rig->may_downgrade);
        int64_t next_ms = consensus_run(member->consensus, now_ms);
        if (next_ms != NEVER && !uv_is_active((uv_handle_t *)timer))
            uv_timer_start(timer, on_timer, (uint64_t)MAX(next_ms - now_ms, 1), 0);
    }
}

void rig_wake(RigMember *member)
{
    uv_timer_start(&member->timer, on_timer, 0, 0);
}

static void on_wake(void *user)
{
    rig_wake(user);
}

static void on_apply(void *user, uint64_t index G_GNUC_UNUSED, const uint8_t *data, size_t size)
{
    GByteArray *state = ((RigMember *)user)->state;
    bool is_repeat = size > 1 && size <= state->len && memcmp(state->data + state->len - size, data, size) == 0;

    if (!is_repeat) /* rig_commit() proposes again when in doubt. */
        g_byte_array_append(state, data, (guint)size);
}

static void *on_capture(void *user)
{
    RigMember *member = user;

    member->captures++;
    return g_bytes_new(member->state->data, member->state->len);
}

static GBytes *on_encode(void *captured)
{
    return captured;
}

static bool on_restore(void *user, uint64_t index, const uint8_t *data, size_t size)
{
    RigMember *member = user;

    member->restores++;
    g_byte_array_set_size(member->state, 0);
    on_apply(user, index, data, size);
    return true;
}

static void on_reset(void *user)
{
    g_byte_array_set_size(((RigMember *)user)->state, 0);
}

static void on_changed(void *user, const LogStatus *status)
{
    ((RigMember *)user)->status = *status;
}

static void on_send(void *user, unsigned to, GBytes *message)
{
    peers_send(((RigMember *)user)->peers, to, 0, message);
}

static void on_received(void *user, unsigned from, uint8_t channel G_GNUC_UNUSED, GBytes *message)
{
    consensus_receive(((RigMember *)user)->consensus, clock_now_ms(), from, message);
    rig_wake(user);
}

static void on_link_changed(void *user, unsigned other, bool is_up)
{
    consensus_link_changed(((RigMember *)user)->consensus, clock_now_ms(), other, is_up);
    rig_wake(user);
}

void rig_start(Rig *rig, unsigned index)
{
    RigMember *member = &rig->members[index];
    Cluster cluster = loopback_cluster(rig->count, index);
    ConsensusHooks hooks = {on_apply, NULL,    on_capture, on_encode, on_restore, on_changed,
                            on_send,  on_wake, on_reset,   NULL,      member};

    g_byte_array_set_size(member->state, 0);
    member->status = (LogStatus){.leader = -1};
    member->restores = member->captures = 0;
    member->folder = log_folder_open(member->path, &cluster, NULL);
    assert_non_null(member->folder);
    member->peers = peers_new(&rig->loop, &cluster, &(ClusterKey){.bytes = {1}},
                              &(PeersHooks){on_received, on_link_changed, NULL, member}, NULL);
    assert_non_null(member->peers);
    member->store = log_folder_store(member->folder, &rig->loop);
    member->store->snapshot_entries = rig->snapshot_entries;
    member->store->check_ms = rig->check_ms;
    member->consensus = consensus_new(clock_now_ms(), &cluster, member->store, &hooks);
    rig_wake(member);
}

void rig_start_all(Rig *rig)
{
    for (unsigned i = 0; i < rig->count; i++)
        rig_start(rig, i);
    rig_settle(rig);
}

static void on_closed(void *user)
{
    RigMember *member = user;

    member->consensus = NULL;
    member->is_closing = false;
    log_folder_free(member->folder);
}

static void begin_to_stop(RigMember *member)
{
    if (!member->consensus || member->is_closing)
        return;
    member->is_closing = true;
    consensus_close(member->consensus, on_closed);
    peers_close(member->peers);
}

void rig_stop(Rig *rig, unsigned index)
{
    begin_to_stop(&rig->members[index]);
    AWAIT(&rig->loop, !rig->members[index].consensus);
}

void rig_stop_all(Rig *rig)
{
    for (unsigned i = 0; i < RIG_MEMBERS; i++)
        begin_to_stop(&rig->members[i]);
    for (unsigned i = 0; i < RIG_MEMBERS; i++)
        rig_stop(rig, i);
}

const char *rig_find_file(const Rig *rig, unsigned member, const char *pattern)
{
    static char path[PATH_MAX];
    glob_t found;

    g_snprintf(path, sizeof path, "%s/%s", rig->members[member].path, pattern);
    g_strlcpy(path, glob(path, 0, NULL, &found) == 0 ? found.gl_pathv[found.gl_pathc - 1] : "", sizeof path);
    globfree(&found);
    return path;
}

void rig_convert(Rig *rig, bool may_downgrade)
{
    rig->may_downgrade = may_downgrade;
    for (unsigned i = 0; i < rig->count; i++) {
        LogStore *store = rig->members[i].store;

        AWAIT(&rig->loop, !rig->members[i].consensus ||
                              ((store->load_identity(store).log_format == LOG_IN_SEGMENTS) == may_downgrade &&
                               !*rig_find_file(rig, i, may_downgrade ? "raft/log.db*" : "raft/metadata*")));
    }
}

static bool takes_part(const RigMember *member)
{
    return member->consensus && member->status.role != LOG_STOPPED;
}

static int find_settled_leader(const Rig *rig)
{
    const LogStatus *led = NULL;

    for (unsigned i = 0; i < rig->count; i++)
        if (takes_part(&rig->members[i]) && rig->members[i].status.role == LOG_LEADER)
            led = &rig->members[i].status;
    for (unsigned i = 0; led && i < rig->count; i++) {
        const LogStatus *status = &rig->members[i].status;

        if (takes_part(&rig->members[i]) &&
            (status->role == LOG_JOINING || !status->is_caught_up || status->leader != led->leader ||
             status->applied_index != led->applied_index))
            return -1;
    }
    return led ? led->leader : -1;
}

unsigned rig_settle(Rig *rig)
{
    AWAIT(&rig->loop, find_settled_leader(rig) >= 0);
    unsigned leader = (unsigned)find_settled_leader(rig);
    const GByteArray *expected = rig->members[leader].state;

    for (unsigned i = 0; i < rig->count; i++) {
        const GByteArray *state = rig->members[i].state;

        if (takes_part(&rig->members[i]))
            assert_true(state->len == expected->len &&
                        (!state->len || !memcmp(state->data, expected->data, state->len)));
    }
    return leader;
}

void rig_commit(Rig *rig, unsigned index, size_t size)
{
    RigMember *member = &rig->members[index];
    unsigned before = member->state->len;
    uint32_t *words = g_new(uint32_t, size / sizeof *words + 1), word = before + 1;

    for (size_t i = 0; i <= size / sizeof *words; i++)
        words[i] = word = word * 1664525 + 1013904223;
    g_autoptr(GBytes) entry = g_bytes_new_take(words, size);
    while (member->state->len == before) {
        int64_t doubt_ms = clock_now_ms() + 2000;

        consensus_propose(member->consensus, clock_now_ms(), entry);
        rig_wake(member);
        AWAIT(&rig->loop, member->state->len > before || clock_now_ms() > doubt_ms);
        rig_settle(rig);
    }
    assert_int_equal(member->state->len, before + size);
    assert_true(memcmp(member->state->data + before, g_bytes_get_data(entry, NULL), size) == 0);
}

int rig_set_up(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);

    uv_loop_init(&rig->loop);
    uv_timer_init(&rig->loop, &rig->tick);
    uv_timer_start(&rig->tick, on_timer, 2, 2);
    rig->path = g_dir_make_tmp("qsm-log-XXXXXX", NULL);
    rig->count = RIG_MEMBERS;
    for (unsigned i = 0; i < RIG_MEMBERS; i++) {
        RigMember *member = &rig->members[i];

        member->rig = rig;
        member->path = g_strdup_printf("%s/sm%u", rig->path, i);
        member->state = g_byte_array_new();
        uv_timer_init(&rig->loop, &member->timer);
        member->timer.data = member;
    }
    return 0;
}

int rig_tear_down(void **state)
{
    Rig *rig = *state;

    rig_stop_all(rig);
    for (unsigned i = 0; i < RIG_MEMBERS; i++) {
        uv_close((uv_handle_t *)&rig->members[i].timer, NULL);
        g_byte_array_unref(rig->members[i].state);
        g_free(rig->members[i].path);
    }
    uv_close((uv_handle_t *)&rig->tick, NULL);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    int result = uv_loop_close(&rig->loop);
    remove_tree(rig->path);
    g_free(rig->path);
    g_free(rig);
    return result;
}
