#include "unit/raft/bench.h"

#include <inttypes.h>

#include "base/message.h"

enum { SNAPSHOT_ENTRIES = 8 };

void bench_fail(const Bench *bench, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("QSM_SEED=%u at %" PRId64 " ms: %s\n", bench->options.seed, bench_now_ms(bench), reason);
    for (unsigned i = 0; i < bench->count; i++) {
        const BenchMember *member = &bench->members[i];
        const LogStatus *status = &member->status;

        g_printerr("  sm%u alive=%d role=%d leader=%d term=%" PRIu64 " applied=%" PRIu64 " problem=\"%s\"\n", i,
                   member->consensus != NULL, status->role, status->leader, status->term, status->applied_index,
                   status->problem);
    }
    abort(); /* A longjmp out of libraft would leave nothing that could be freed. */
}

int64_t bench_now_ms(const Bench *bench)
{
    return agenda_now(bench->agenda) / US_PER_MS;
}

LogIdentity bench_identity(const BenchMember *member)
{
    return member->consensus ? member->store->load_identity(member->store) : disk_identity(member->disk);
}

/* A recovered cluster starts a history of its own, as the rest may have committed what it never saw. */
GArray *bench_history(BenchMember *member)
{
    Lineage lineage = bench_identity(member).lineage;
    g_autoptr(GBytes) key = g_bytes_new(&lineage, sizeof lineage);
    GArray *history = g_hash_table_lookup(member->bench->histories, key);

    if (!history) {
        history = g_array_new(false, false, sizeof(BenchState));
        g_hash_table_insert(member->bench->histories, g_steal_pointer(&key), history);
    }
    return history;
}

/* `index` is that of an entry or a snapshot. */
static void check_state(BenchMember *member, uint64_t index)
{
    GArray *history = bench_history(member);
    unsigned known = history->len;

    while (known > 0 && g_array_index(history, BenchState, known - 1).index > index)
        known--;
    const BenchState *agreed = known ? &g_array_index(history, BenchState, known - 1) : NULL;
    if (known == history->len && (!agreed || agreed->index < member->state.index))
        g_array_append_val(history, member->state);
    else if (agreed && (agreed->hash != member->state.hash || agreed->index != member->state.index))
        bench_fail(member->bench, "sm%u differs from the others at index %" PRIu64, member->index, index);
}

static void on_run(void *target, void *data);

static void plan_run(BenchMember *member, int64_t at_ms)
{
    if (at_ms >= member->run_ms || !member->consensus)
        return;
    member->run_ms = at_ms;
    agenda_plan(member->bench->agenda, at_ms * US_PER_MS, (Event){on_run, member, .actor = &member->actor});
}

static void on_run(void *target, void *data G_GNUC_UNUSED)
{
    BenchMember *member = target;
    int64_t now_ms = bench_now_ms(member->bench);

    if (now_ms < member->run_ms)
        return;
    member->run_ms = INT64_MAX;
    int64_t next_ms = consensus_run(member->consensus, now_ms);
    plan_run(member, MAX(next_ms, now_ms + 1));
}

void bench_wake(BenchMember *member)
{
    plan_run(member, bench_now_ms(member->bench));
}

static void on_wake(void *user)
{
    bench_wake(user);
}

static void on_apply(void *user, uint64_t index, const uint8_t *data, size_t size)
{
    BenchMember *member = user;
    BenchState *state = &member->state;
    uint64_t serial = 0;

    if (member->is_dying)
        return;
    BENCH_CHECK(member->bench, index > state->index && size >= sizeof serial);
    memcpy(&serial, data, sizeof serial);
    if (serial == member->fatal_serial) {
        member->crashes++;
        member->is_dying = true;
        disk_detach(member->disk);
        return;
    }
    *state = (BenchState){(state->hash + serial + size) * 0x100000001b3, index, MAX(state->serial, serial)};
    check_state(member, index);
}

static void *on_capture(void *user)
{
    return g_bytes_new(&((BenchMember *)user)->state, sizeof(BenchState));
}

static GBytes *on_encode(void *captured)
{
    return captured;
}

static bool on_restore(void *user, uint64_t index, const uint8_t *data, size_t size)
{
    BenchMember *member = user;

    BENCH_CHECK(member->bench, size == sizeof member->state && index >= member->state.index);
    memcpy(&member->state, data, size);
    BENCH_CHECK(member->bench, member->state.index <= index);
    check_state(member, index);
    return true;
}

static void on_reset(void *user)
{
    BenchMember *member = user;

    member->resets++;
    member->state = (BenchState){0};
    member->status.applied_index = 0;
}

static void on_changed(void *user, const LogStatus *status)
{
    BenchMember *member = user;

    BENCH_CHECK(member->bench, status->applied_index >= MAX(member->status.applied_index, member->state.index));
    member->status = *status;
}

static void on_send(void *user, unsigned to, GBytes *message)
{
    BenchMember *member = user;

    if (!member->is_dying && !files_is_killed(disk_files(member->disk)))
        ethernet_send(member->bench->ethernet, member->index, to, 0, message);
}

static void on_received(void *user, unsigned from, uint8_t channel G_GNUC_UNUSED, GBytes *message)
{
    BenchMember *member = user;
    Bench *bench = member->bench;
    scoped_message Pb__LogMessage *said = message_unpack(&pb__log_message__descriptor, message);
    bool is_tapped = bench->tap && said->body_case == PB__LOG_MESSAGE__BODY_RPC;

    if (said->body_case == PB__LOG_MESSAGE__BODY_PIECE)
        member->snapshots_received += said->piece->offset == 0;
    if (is_tapped && !bench->tap(bench, member->index, said->rpc))
        return;
    g_autoptr(GBytes) tapped = is_tapped ? message_pack(&said->base) : g_bytes_ref(message);
    consensus_receive(member->consensus, bench_now_ms(bench), from, tapped);
    bench_wake(member);
}

static void on_link_changed(void *user, unsigned peer, bool is_up)
{
    BenchMember *member = user;

    consensus_link_changed(member->consensus, bench_now_ms(member->bench), peer, is_up);
    bench_wake(member);
}

void bench_start(Bench *bench, unsigned index)
{
    BenchMember *member = &bench->members[index];
    Cluster cluster = {.count = bench->count, .self = index};
    ConsensusHooks hooks = {on_apply, NULL,    on_capture, on_encode, on_restore, on_changed,
                            on_send,  on_wake, on_reset,   NULL,      member};

    for (unsigned i = 0; i < bench->count; i++) {
        g_snprintf(cluster.members[i].name, MEMBER_NAME_BYTES, "sm%u", i);
        g_strlcpy(cluster.members[i].host, cluster.members[i].name, sizeof cluster.members[i].host);
    }
    member->state = (BenchState){0};
    member->run_ms = INT64_MAX;
    member->store = disk_attach(member->disk, &member->actor, &cluster);
    if (!member->store)
        return;
    member->store->disabled_defences = bench->options.disabled_defences;
    member->store->snapshot_entries =
        bench->options.snapshot_entries ? bench->options.snapshot_entries : SNAPSHOT_ENTRIES;
    member->consensus = consensus_new(bench_now_ms(bench), &cluster, member->store, &hooks);
    bench_wake(member);
    ethernet_attach(bench->ethernet, index, &(Station){on_received, on_link_changed, member, &member->actor});
}

static void on_closed(void *user)
{
    ((BenchMember *)user)->is_dying = false;
}

void bench_kill(Bench *bench, unsigned index, bool says_goodbye)
{
    BenchMember *member = &bench->members[index];

    if (!member->consensus)
        return;
    if (!member->is_dying)
        disk_detach(member->disk);
    member->is_dying = true;
    ethernet_detach(bench->ethernet, index, says_goodbye);
    consensus_close(g_steal_pointer(&member->consensus), on_closed);
    while (disk_drain(member->disk))
        continue;
    BENCH_CHECK(bench, !member->is_dying);
    if (!says_goodbye)
        disk_lose_power(member->disk);
    agenda_forget(bench->agenda, &member->actor);
    member->actor.is_stopped = false;
    member->status = (LogStatus){.leader = -1};
}

void bench_freeze(Bench *bench, unsigned index, bool is_frozen)
{
    if (is_frozen)
        bench->members[index].actor.is_stopped = bench->members[index].consensus != NULL;
    else
        agenda_resume(bench->agenda, &bench->members[index].actor);
    ethernet_review(bench->ethernet);
}

void bench_cut(Bench *bench, unsigned a, unsigned b, bool is_cut)
{
    ethernet_cut(bench->ethernet, a, b, is_cut);
    ethernet_cut(bench->ethernet, b, a, is_cut);
}

void bench_isolate(Bench *bench, unsigned member, bool is_cut)
{
    for (unsigned i = 0; i < bench->count; i++)
        if (i != member)
            bench_cut(bench, member, i, is_cut);
}

static void on_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level, const char *line, void *bench)
{
    if (g_getenv("QSM_TRACE") || (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)))
        g_printerr("%8" PRId64 " %s\n", bench_now_ms(bench), line);
}

Bench *bench_new(BenchOptions options)
{
    Bench *bench = g_new(Bench, 1);

    *bench = (Bench){options, options.count, .agenda = agenda_new(options.seed)};
    bench->ethernet = ethernet_new(bench->agenda, bench->count);
    bench->histories = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                             (GDestroyNotify)g_array_unref);
    g_log_set_default_handler(on_log, bench);
    for (unsigned i = 0; i < bench->count; i++) {
        bench->members[i] = (BenchMember){bench, i, disk_new(bench->agenda), .status.leader = -1};
        bench_start(bench, i);
    }
    return bench;
}

void bench_free(Bench *bench)
{
    for (unsigned i = 0; i < bench->count; i++) {
        bench_kill(bench, i, true);
        disk_free(bench->members[i].disk);
    }
    g_log_set_default_handler(g_log_default_handler, NULL);
    g_hash_table_unref(bench->histories);
    agenda_free(bench->agenda);
    ethernet_free(bench->ethernet);
    g_free(bench);
}

void bench_step(Bench *bench, int64_t limit_ms)
{
    if (agenda_next(bench->agenda) > limit_ms * US_PER_MS)
        agenda_set_clock(bench->agenda, limit_ms * US_PER_MS);
    else
        agenda_run_next(bench->agenda);
    for (unsigned i = 0; i < bench->count; i++)
        if (bench->members[i].is_dying)
            bench_kill(bench, i, true);
}

void bench_run_ms(Bench *bench, int64_t ms)
{
    for (int64_t limit_ms = bench_now_ms(bench) + ms; bench_now_ms(bench) < limit_ms;)
        bench_step(bench, limit_ms);
}
