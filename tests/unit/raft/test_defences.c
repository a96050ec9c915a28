/* Each story must pass with all defences, and fail without the one that it is about. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit/raft/bench.h"

enum { NO_SNAPSHOTS = 1000, MOST_SEEDS = 10 };

typedef struct {
    const char *name;
    Defence defence;
    void (*tell)(Bench *bench);
    unsigned count, snapshot_entries;
} Story;

static unsigned next_after(const Bench *bench, unsigned member, unsigned steps)
{
    return (member + steps) % bench->count;
}

static void commit_odd_sizes(Bench *bench)
{
    bench_commit(bench, bench_settle(bench), 8);
}

static void wipe_a_follower(Bench *bench)
{
    bench_wipe(bench, next_after(bench, bench_settle(bench), 1));
}

static bool mislabel_an_entry(Bench *bench, unsigned to G_GNUC_UNUSED, Pb__LogRpc *rpc)
{
    if (rpc->n_entries > 0) {
        rpc->entries[0]->type = RAFT_CHANGE;
        bench->tap = NULL;
    }
    return true;
}

static void garble_a_message(Bench *bench)
{
    bench_settle(bench);
    bench->tap = mislabel_an_entry;
}

static void send_a_snapshot_to_one_that_writes_its_own(Bench *bench)
{
    unsigned leader = bench_settle(bench);
    BenchMember *stuck = &bench->members[next_after(bench, leader, 1)];

    disk_set_health(stuck->disk, DISK_STALLED);
    bench_commit(bench, leader, 60);
    BENCH_AWAIT(bench, stuck->snapshots_received > 0);
    disk_set_health(stuck->disk, DISK_WORKING);
    bench_commit(bench, stuck->index, 20);
    BENCH_CHECK(bench, stuck->resets == 0);
}

/* Returns the member that is dead, and needs a snapshot. */
static unsigned leave_one_behind(Bench *bench)
{
    unsigned leader = bench_settle(bench), lagging = next_after(bench, leader, 1);

    bench_kill(bench, lagging, true);
    bench_commit(bench, leader, 20);
    bench_run_ms(bench, 100);
    return lagging;
}

static void send_a_snapshot_while_one_of_a_later_term_is_written(Bench *bench)
{
    unsigned lagging = leave_one_behind(bench), heir = next_after(bench, lagging, 1);

    bench_yield(bench, heir);
    disk_set_sync_us(bench->members[heir].disk, 200 * US_PER_MS);
    bench_commit(bench, heir, 10);
    bench_run_ms(bench, 300); /* Until the snapshot is on its way to the disk. */
    bench_start(bench, lagging);
    bench_run_ms(bench, 1000);
    disk_set_sync_us(bench->members[heir].disk, US_PER_MS);
    bench_settle(bench);
    BENCH_CHECK(bench, bench->members[lagging].resets == 0);
}

static void lead_after_catching_up_on_a_change(Bench *bench)
{
    unsigned leader = bench_settle(bench), lagging = next_after(bench, leader, 1);

    bench_kill(bench, lagging, true);
    bench_commit(bench, leader, 2);
    bench_wipe(bench, next_after(bench, leader, 2));
    bench_settle(bench);
    bench_start(bench, lagging);
    bench_settle(bench);
    bench_yield(bench, lagging);
    bench_wipe(bench, leader);
}

static bool check_stored_memberships(Bench *bench, unsigned to, Pb__LogRpc *rpc)
{
    uint64_t *changes = bench->user; /* A bit for each index. */
    DiskSnapshot stored = disk_snapshot(bench->members[to].disk);

    for (size_t i = 0; i < rpc->n_entries; i++)
        *changes |= (uint64_t)(rpc->entries[i]->type == RAFT_CHANGE) << (rpc->log_index + 1 + i);
    for (raft_index index = stored.configuration_index + 1; index <= stored.index; index++)
        BENCH_CHECK(bench, !(*changes >> index & 1));
    return true;
}

static void take_snapshots_between_changes(Bench *bench)
{
    uint64_t changes = 0;

    bench->user = &changes;
    bench->tap = check_stored_memberships;
    wipe_a_follower(bench);
    bench_settle(bench);
    bench->tap = NULL;
}

static void send_a_snapshot_to_a_slow_disk(Bench *bench)
{
    BenchMember *lagging = &bench->members[leave_one_behind(bench)];

    disk_set_sync_us(lagging->disk, 400 * US_PER_MS);
    ethernet_set_delay_us(bench->ethernet, 80 * US_PER_MS);
    bench_start(bench, lagging->index);
    BENCH_AWAIT(bench, lagging->status.is_caught_up);
    bench_run_ms(bench, 1000);
    BENCH_CHECK(bench, lagging->snapshots_received == 1);
    ethernet_set_delay_us(bench->ethernet, 200);
}

/* A leader may start a message at any entry, as it does for a follower whose answers are late. */
static bool send_only_old_heartbeats(Bench *bench, unsigned to, Pb__LogRpc *rpc)
{
    const BenchMember *victim = bench->user;

    if (to != victim->index || rpc->kind != PB__LOG_RPC__KIND__APPEND)
        return true;
    rpc->log_index = disk_snapshot(victim->disk).index - 1;
    return rpc->n_entries == 0;
}

static void repeat_an_old_message(Bench *bench)
{
    unsigned leader = bench_settle(bench), victim = next_after(bench, leader, 1);

    bench_commit(bench, leader, 10);
    bench_run_ms(bench, 100);
    bench->user = &bench->members[victim];
    bench->tap = send_only_old_heartbeats;
    bench_commit(bench, leader, 1);
    bench_run_ms(bench, 200);
    bench->tap = NULL;
    bench_kill(bench, victim, true);
    bench_start(bench, victim);
}

static void leave_the_longest_log_terms_behind(Bench *bench)
{
    unsigned longest = bench_settle(bench), a = next_after(bench, longest, 1), b = next_after(bench, longest, 2);

    bench_isolate(bench, longest, true);
    bench_propose(bench, longest);
    bench_run_ms(bench, 100);
    bench_kill(bench, longest, true);
    BENCH_AWAIT(bench, bench_leader(bench) >= 0);
    bench_yield(bench, a);
    bench_yield(bench, b);
    bench_yield(bench, a);
    bench_yield(bench, b);
    bench_kill(bench, b, true);
    bench_run_ms(bench, 4000); /* What the cut holds back is lost with its link. */
    bench_isolate(bench, longest, false);
    bench_start(bench, longest);
}

static bool fill_the_leaders_disk(Bench *bench, unsigned to G_GNUC_UNUSED, Pb__LogRpc *rpc)
{
    if (rpc->n_entries > 0) {
        disk_set_health(bench->members[0].disk, DISK_STALLED);
        bench->tap = NULL;
    }
    return true;
}

static void restart_a_lone_voter_whose_joiner_is_ahead(Bench *bench)
{
    bench_settle(bench);
    bench_recover_alone(bench, 0);
    bench->tap = fill_the_leaders_disk;
    bench_wipe(bench, 1);
    BENCH_AWAIT(bench, !bench->tap);
    bench_propose(bench, 0);
    bench_run_ms(bench, 200);
    bench_kill(bench, 0, true);
    disk_set_health(bench->members[0].disk, DISK_WORKING);
    bench_isolate(bench, 0, true);
    bench_start(bench, 0);
    bench_commit(bench, 0, 5);
    bench_isolate(bench, 0, false);
    bench_settle(bench);
    BENCH_CHECK(bench, bench->members[1].resets == 0);
}

static void elect_with_an_old_copy_that_nobody_notices(Bench *bench)
{
    unsigned leader = bench_settle(bench), copied = next_after(bench, leader, 1), absent = next_after(bench, leader, 2);
    Disk *copy = disk_new(bench->agenda);

    bench_kill(bench, absent, true);
    disk_copy(copy, bench->members[copied].disk);
    bench_commit(bench, leader, 3);
    bench_isolate(bench, leader, true);
    bench_kill(bench, copied, true);
    disk_copy(bench->members[copied].disk, copy);
    disk_free(copy);
    g_hash_table_remove_all(bench->histories); /* Those three entries are lost, and nothing can save them. */
    bench_start(bench, copied);
    bench_start(bench, absent);
    bench_run_ms(bench, 4000);
    bench_commit(bench, absent, 6);
    bench_isolate(bench, leader, false);
    BENCH_AWAIT(bench, bench->members[leader].resets == 1);
}

static bool counts_as_voter(const BenchMember *judge, unsigned member)
{
    return judge->status.voters >> member & 1;
}

static bool withhold_the_promotion(Bench *bench, unsigned to, Pb__LogRpc *rpc)
{
    const BenchMember *leader = bench->user;

    return to != next_after(bench, leader->index, 1) || rpc->n_entries == 0 || !counts_as_voter(leader, to);
}

/* Returns the member whose promotion only the others have stored. The third cannot lead without its vote. */
static unsigned lose_the_leader_during_a_promotion(Bench *bench)
{
    unsigned leader = bench_settle(bench), joiner = next_after(bench, leader, 1);
    const BenchMember *third = &bench->members[next_after(bench, leader, 2)];

    bench_wipe(bench, joiner);
    BENCH_AWAIT(bench, !counts_as_voter(third, joiner));
    bench->user = &bench->members[leader];
    bench->tap = withhold_the_promotion;
    BENCH_AWAIT(bench, counts_as_voter(third, joiner));
    bench_run_ms(bench, 100);
    bench_kill(bench, leader, false);
    bench_run_ms(bench, 10);
    bench->tap = NULL;
    BENCH_CHECK(bench, bench->members[joiner].status.role == LOG_JOINING);
    return joiner;
}

static void need_the_vote_of_one_that_restarted_before_its_promotion(Bench *bench)
{
    unsigned joiner = lose_the_leader_during_a_promotion(bench);

    bench_kill(bench, joiner, true);
    bench_start(bench, joiner);
}

static void need_the_vote_of_one_that_still_waits_for_its_promotion(Bench *bench)
{
    lose_the_leader_during_a_promotion(bench);
}

#define STORY(bit, ...)                                                                                                \
    {                                                                                                                  \
        "test_fails_only_without_" #bit, .defence = DEFENCE_##bit, __VA_ARGS__                                         \
    }

static Story stories[] = {
    STORY(PAD_ENTRIES, commit_odd_sizes, 3),
    STORY(REPLACE_WIPED, wipe_a_follower, 3),
    STORY(CHECK_MESSAGES, garble_a_message, 3),
    STORY(ONE_SNAPSHOT_WRITE, send_a_snapshot_to_one_that_writes_its_own, 3),
    STORY(SNAPSHOT_TERM, send_a_snapshot_while_one_of_a_later_term_is_written, 5),
    STORY(CHANGE_COMES_FIRST, lead_after_catching_up_on_a_change, 5, NO_SNAPSHOTS),
    STORY(SNAPSHOT_MEMBERSHIP, take_snapshots_between_changes, 3, 1),
    STORY(SEND_SNAPSHOT_ONCE, send_a_snapshot_to_a_slow_disk, 3),
    STORY(KEEP_COMMIT_INDEX, repeat_an_old_message, 3),
    STORY(TELL_HIGHER_TERM, leave_the_longest_log_terms_behind, 3),
    STORY(LONE_VOTER_TERM, restart_a_lone_voter_whose_joiner_is_ahead, 3, NO_SNAPSHOTS),
    STORY(COMMITTED_CONFLICT, elect_with_an_old_copy_that_nobody_notices, 3, NO_SNAPSHOTS),
    STORY(STANDBY_VOTES, need_the_vote_of_one_that_restarted_before_its_promotion, 3),
    STORY(STANDBY_FORGETS_LEADER, need_the_vote_of_one_that_still_waits_for_its_promotion, 3),
};

static void tell(const Story *story, uint32_t seed, unsigned disabled_defences)
{
    Bench *bench =
        bench_new((BenchOptions){seed, story->count, disabled_defences, .snapshot_entries = story->snapshot_entries});

    story->tell(bench);
    bench_settle(bench);
    bench_free(bench);
}

/* In a child, as the failure may be a crash. */
static bool fails_undefended(const Story *story, uint32_t seed)
{
    int status = 0;
    pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0) {
        static const int caught_by_cmocka[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};

        for (size_t i = 0; i < G_N_ELEMENTS(caught_by_cmocka); i++)
            (void)signal(caught_by_cmocka[i], SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        if (!g_getenv("QSM_TRACE"))
            dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        tell(story, seed, story->defence);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status != 0;
}

static void test_story(void **state)
{
    const Story *story = *state;

    for (uint32_t first = test_seed(), seed = first; seed - first < MOST_SEEDS; seed++) {
        tell(story, seed, 0);
        if (fails_undefended(story, seed)) {
            return;
        }
    }
    fail_msg("it passes without its defence");
}

static void test_every_defence_has_a_story(void **state G_GNUC_UNUSED)
{
    unsigned told = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++)
        told |= stories[i].defence;
    assert_int_equal(told, DEFENCE_END - 1);
}

int main(void)
{
    struct CMUnitTest tests[G_N_ELEMENTS(stories) + 1] = {cmocka_unit_test(test_every_defence_has_a_story)};

    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++)
        tests[i + 1] = (struct CMUnitTest){stories[i].name, test_story, .initial_state = &stories[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
