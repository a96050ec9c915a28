/* A short run of the churn that qsm-churn keeps up for a week. */
#include "story.h"

#include <infiniband/umad_types.h>

#include "cluster/churn.h"

static Sim *run(void **state, void (*after_event)(Sim *sim, void *user), void *user)
{
    Sim *sim = story_new(state, (SimSetup){.snapshot_entries = 64});

    churn_run(sim, &(ChurnSetup){.period_ms = 150000,
                                 .periods = 5,
                                 .pause_ms = 300,
                                 .lids = 24,
                                 after_event,
                                 NULL,
                                 user,
                                 .slack_percent = 5});
    return sim;
}

static void assert_grows(void **state, const Sim *sim, const char *what)
{
    assert_non_null(sim_failure(sim));
    assert_says(sim_failure(sim), what);
    ((Story *)*state)->has_ended = true;
}

static void test_churn_leaves_memory_database_and_folder_bounded(void **state)
{
    run(state, NULL, NULL);
    story_end(state);
}

static void hoard(Sim *sim G_GNUC_UNUSED, void *blocks)
{
    g_ptr_array_add(blocks, g_malloc(4096));
}

static void test_memory_that_is_kept_for_each_event_is_noticed(void **state)
{
    GPtrArray *blocks = g_ptr_array_new_with_free_func(g_free);
    const Sim *sim = run(state, hoard, blocks);

    g_ptr_array_unref(blocks);
    assert_grows(state, sim, "the heap grows");
}

static void leave_service_behind(Sim *sim, void *events)
{
    if (++*(unsigned *)events % 2 == 0)
        churn_ask_service(sim, 1, UMAD_METHOD_SET, UINT64_MAX - *(unsigned *)events, UINT32_MAX);
}

static void test_records_that_are_never_deleted_are_noticed(void **state)
{
    assert_grows(state, run(state, leave_service_behind, &(unsigned){0}), "the number of records grows");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_churn_leaves_memory_database_and_folder_bounded),
        STORY(test_memory_that_is_kept_for_each_event_is_noticed),
        STORY(test_records_that_are_never_deleted_are_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
