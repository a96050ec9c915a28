/* QSM_SEED is the first seed, QSM_RUNS their number, and QSM_TRACE=1 prints the faults and the log. */
#include "unit/raft/bench.h"
#include "unit/raft/ordeals.h"

static uint64_t run_seed(uint32_t seed)
{
    Bench *bench = bench_new((BenchOptions){seed, .count = seed % 2 ? 3 : 5});

    bench_run_chaos(bench);
    uint64_t outcome = bench->members[0].state.hash + (uint64_t)agenda_now(bench->agenda);
    bench_free(bench);
    return outcome;
}

static void test_members_agree_and_recover_under_random_faults(void **state G_GNUC_UNUSED)
{
    uint32_t first = test_seed(), runs = ordeal_runs(40);

    for (uint32_t i = 0; i < runs; i++)
        run_seed(first + i);
}

/* In both, a joiner gets a snapshot from before a recovery, and then one from after it. */
static void test_seeds_that_once_failed_pass(void **state G_GNUC_UNUSED)
{
    run_seed(394);
    run_seed(3066);
}

static void test_one_seed_gives_one_run(void **state G_GNUC_UNUSED)
{
    uint32_t seed = test_seed();
    uint64_t first = run_seed(seed);

    assert_int_equal(run_seed(seed), first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_members_agree_and_recover_under_random_faults),
        cmocka_unit_test(test_seeds_that_once_failed_pass),
        cmocka_unit_test(test_one_seed_gives_one_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
