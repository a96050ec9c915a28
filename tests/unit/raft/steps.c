/* The steps that stories on the bench are made of. */
#include "unit/raft/bench.h"

enum { RESEND_MS = 100 };

bool bench_votes(const BenchMember *member)
{
    return member->status.role == LOG_FOLLOWER || member->status.role == LOG_LEADER;
}

int bench_leader(const Bench *bench)
{
    int leader = -1;

    for (unsigned i = 0; i < bench->count; i++)
        if (bench->members[i].status.role == LOG_LEADER &&
            (leader < 0 || bench->members[i].status.term > bench->members[leader].status.term))
            leader = (int)i;
    return leader;
}

void bench_propose(Bench *bench, unsigned index)
{
    BenchMember *member = &bench->members[index];
    uint64_t words[3] = {++bench->serial};
    g_autoptr(GBytes) entry = g_bytes_new(words, sizeof *words + bench->serial % 11);

    consensus_propose(member->consensus, bench_now_ms(bench), entry);
    bench_wake(member);
}

void bench_commit(Bench *bench, unsigned index, int count)
{
    while (count-- > 0) {
        uint64_t serial = bench->serial + 1;
        int64_t limit_ms = bench_now_ms(bench) + BENCH_PATIENCE_MS;

        for (int64_t resend_ms = 0; bench->members[index].state.serial < serial; bench_step(bench, resend_ms)) {
            if (bench_now_ms(bench) >= limit_ms)
                bench_fail(bench, "sm%u commits nothing", index);
            if (bench_now_ms(bench) >= resend_ms) {
                resend_ms = bench_now_ms(bench) + RESEND_MS;
                bench_propose(bench, index);
            }
        }
    }
}

static bool is_settled(const Bench *bench)
{
    int leader = bench_leader(bench);

    for (unsigned i = 0; leader >= 0 && i < bench->count; i++) {
        const BenchMember *member = &bench->members[i];

        if (member->consensus && (!bench_votes(member) || *member->status.problem || member->status.leader != leader ||
                                  !member->status.is_caught_up || member->status.is_new ||
                                  member->state.index != bench->members[leader].state.index))
            return false;
    }
    return leader >= 0;
}

unsigned bench_settle(Bench *bench)
{
    BENCH_AWAIT(bench, is_settled(bench));
    bench_commit(bench, (unsigned)bench_leader(bench), 1);
    BENCH_AWAIT(bench, is_settled(bench));
    BenchMember *leader = &bench->members[bench_leader(bench)];
    const GArray *history = bench_history(leader);

    for (unsigned i = 0; i < bench->count; i++)
        if (bench->members[i].consensus)
            BENCH_CHECK(bench,
                        bench->members[i].state.hash == g_array_index(history, BenchState, history->len - 1).hash);
    return leader->index;
}

void bench_wipe(Bench *bench, unsigned member)
{
    bench_kill(bench, member, true);
    disk_wipe(bench->members[member].disk);
    bench_start(bench, member);
}

void bench_yield(Bench *bench, unsigned heir)
{
    BenchMember *leader = &bench->members[bench_leader(bench)];

    consensus_yield(leader->consensus, bench_now_ms(bench), (int)heir);
    bench_wake(leader);
    BENCH_AWAIT(bench, bench_leader(bench) == (int)heir);
    bench_run_ms(bench, 10);
}

bool bench_recover(Bench *bench, unsigned index)
{
    BenchMember *member = &bench->members[index];
    const GArray *before = bench_history(member);

    if (!consensus_recover(member->consensus, bench_now_ms(bench), NULL))
        return false;
    GArray *after = bench_history(member);
    for (unsigned i = 0; i < before->len && g_array_index(before, BenchState, i).index <= member->state.index; i++)
        g_array_append_val(after, g_array_index(before, BenchState, i));
    bench_wake(member);
    return true;
}

void bench_recover_alone(Bench *bench, unsigned member)
{
    for (unsigned i = 0; i < bench->count; i++)
        if (i != member)
            bench_kill(bench, i, true);
    bench_run_ms(bench, 1000);
    BENCH_CHECK(bench, bench_recover(bench, member));
    BENCH_AWAIT(bench, bench_leader(bench) == (int)member);
}
