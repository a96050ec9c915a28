#include "story.h"

#include "cluster/chaos.h"

enum { RUNS = 200 };

static void test_random_stories_break_no_promise(void **state)
{
    uint32_t first = test_seed();

    for (uint32_t seed = first; seed < first + RUNS; seed++)
        story_run_seed(state, chaos_run, seed);
}

static void test_one_seed_gives_one_run(void **state)
{
    const Story *story = *state;
    uint64_t last = 0;

    for (uint32_t seed = 1; seed <= 5; seed++) {
        story_run_seed(state, chaos_run, seed);

        uint64_t fingerprint = sim_fingerprint(story->sim);

        story_run_seed(state, chaos_run, seed);
        assert_int_equal(sim_fingerprint(story->sim), fingerprint);
        assert_int_not_equal(fingerprint, last);
        last = fingerprint;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_random_stories_break_no_promise),
        STORY(test_one_seed_gives_one_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
