/* One member of three has a fault at one system call, in a story with changes of leader and of members, snapshots and a
 * truncation. QSM_SEED is the first seed. With QSM_RUNS, each call of that many seeds is tried; without, a sample. */
#include "unit/raft/bench.h"
#include "unit/raft/ordeals.h"

enum { VICTIM, HELPER, WIPED, SAMPLE_STRIDE = 13, SILENCE_MS = 5500 };

typedef struct {
    Bench *bench;
    const Ordeal *ordeal;
    BenchMember *victim;
    int64_t start_ms;
} Trial;

/* Like a service manager, it starts the victim again. */
static void run_ms(Trial *trial, int64_t ms)
{
    Bench *bench = trial->bench;

    for (int64_t limit_ms = bench_now_ms(bench) + ms; bench_now_ms(bench) < limit_ms;) {
        if (files_is_killed(disk_files(trial->victim->disk)))
            bench_kill(bench, VICTIM, !trial->ordeal->loses_power);
        if (!trial->victim->consensus && bench_now_ms(bench) >= trial->start_ms) {
            trial->start_ms = bench_now_ms(bench) + 100;
            bench_start(bench, VICTIM);
        } else {
            bench_step(bench, limit_ms);
        }
    }
}

static void propose(Trial *trial, unsigned member, int count)
{
    for (; count > 0; count--, run_ms(trial, 3))
        if (trial->bench->members[member].consensus)
            bench_propose(trial->bench, member);
}

static void yield_to(Trial *trial, unsigned heir)
{
    int leader = bench_leader(trial->bench);

    if (leader >= 0) {
        consensus_yield(trial->bench->members[leader].consensus, bench_now_ms(trial->bench), (int)heir);
        bench_wake(&trial->bench->members[leader]);
    }
    run_ms(trial, 30);
}

static void be_cut_off(Trial *trial, int own_entries, int others_entries)
{
    bench_isolate(trial->bench, VICTIM, true);
    propose(trial, VICTIM, own_entries);
    run_ms(trial, 900);
    propose(trial, HELPER, others_entries);
    bench_isolate(trial->bench, VICTIM, false);
    run_ms(trial, 400);
}

/* A link that was only cut would deliver the entries late. */
static void be_down(Trial *trial, int others_entries)
{
    bench_kill(trial->bench, VICTIM, true);
    trial->start_ms = bench_now_ms(trial->bench) + 900;
    run_ms(trial, 700);
    propose(trial, HELPER, others_entries);
    run_ms(trial, 600);
}

static void tell_story(Trial *trial)
{
    yield_to(trial, VICTIM);
    propose(trial, HELPER, 7);
    bench_wipe(trial->bench, WIPED); /* It replaces a member, and sends a snapshot. */
    run_ms(trial, 600);
    be_cut_off(trial, 2, 2); /* Its entries are truncated. */
    propose(trial, HELPER, 4);
    be_down(trial, 14); /* It is sent a snapshot. */
    bench_kill(trial->bench, VICTIM, true);
    run_ms(trial, 300);
    propose(trial, HELPER, 3);
    run_ms(trial, 100);
}

static void check_not_stuck_in_silence(Trial *trial)
{
    const BenchMember *victim = trial->victim;

    run_ms(trial, SILENCE_MS);
    BENCH_CHECK(trial->bench, !victim->consensus || *victim->status.problem ||
                                  victim->state.index >= trial->bench->members[HELPER].state.index);
}

/* The others remember what it has acknowledged, and make it discard a log that has less. A read that fails counts as
 * damage. */
static void check_nothing_is_lost(Trial *trial)
{
    Bench *bench = trial->bench;

    disk_set_health(trial->victim->disk, DISK_WORKING);
    run_ms(trial, 200);
    bench_settle(bench);
    bench_kill(bench, VICTIM, false);
    bench_start(bench, VICTIM);
    bench_settle(bench);
    BENCH_CHECK(bench, trial->victim->resets == 0 || files_failed_reads(disk_files(trial->victim->disk)) > 0);
}

static uint64_t undergo(uint32_t seed, const Ordeal *ordeal, uint64_t call)
{
    Bench *bench = bench_new((BenchOptions){seed, .count = 3});
    Trial trial = {bench, ordeal, .victim = &bench->members[VICTIM]};
    FileSystem *files = disk_files(trial.victim->disk);

    bench_settle(bench);
    uint64_t calls = files_calls(files);

    g_debug("%s at call %" G_GUINT64_FORMAT, ordeal->name, call);
    ordeal_begin(ordeal, files, call);
    tell_story(&trial);
    calls = files_calls(files) - calls;
    if (ordeal->fault.kind == FAULT_OFF)
        BENCH_CHECK(bench, trial.victim->snapshots_received > 0 && bench->members[WIPED].snapshots_received > 0);
    else if (ordeal->fault.kind != FAULT_KILL)
        check_not_stuck_in_silence(&trial);
    check_nothing_is_lost(&trial);
    bench_free(bench);
    return calls;
}

static void test_members_agree_whatever_happens_at_one_call(void **state G_GNUC_UNUSED)
{
    uint64_t stride = ordeal_runs(0) ? 1 : SAMPLE_STRIDE, points = 0;

    for (uint32_t first = test_seed(), seed = first; seed - first < ordeal_runs(1); seed++) {
        uint64_t calls = undergo(seed, &(Ordeal){.name = "nothing"}, 0);

        for (uint64_t point = seed % stride; point < calls * ORDEALS; point += stride, points++)
            undergo(seed, &ordeals[point % ORDEALS], point / ORDEALS);
    }
    print_message("%" G_GUINT64_FORMAT " points\n", points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_members_agree_whatever_happens_at_one_call)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
