#include "story.h"

#include "cluster/chaos.h"

static void test_seeds_that_once_failed_pass(void **state)
{
    static const uint32_t seeds[] = {
        9,     37,    65,    83,    219,   222,   241,   273,    281,    316,   375,   385,   401,   411,
        420,   421,   445,   460,   518,   551,   577,   592,    663,    710,   723,   806,   838,   873,
        894,   900,   907,   1207,  1245,  1387,  1448,  1454,   1476,   1569,  1820,  1841,  2306,  2325,
        2454,  3109,  3369,  3501,  3639,  4353,  5147,  6030,   6692,   7070,  7291,  8062,  8086,  9066,
        9204,  10320, 10839, 10922, 11301, 12014, 12416, 13023,  13083,  13686, 13914, 14070, 14239, 14480,
        14657, 14658, 15096, 15309, 15803, 15999, 16998, 811570, 1002534};

    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++)
        story_run_seed(state, chaos_run, seeds[i]);
}

static void test_wide_seeds_that_once_failed_pass(void **state)
{
    static const uint32_t seeds[] = {141,     637,     1549,    3739,    4250,    5964,    18683,  720408,
                                     1003579, 2000206, 2001129, 2001757, 3000937, 3200170, 4002721};

    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++)
        story_run_seed(state, chaos_run_wide, seeds[i]);
}

static void test_seeds_with_changing_members_that_once_failed_pass(void **state)
{
    story_run_seed(state, chaos_run_members, 2001001);
    story_run_seed(state, chaos_run_members, 3000635);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_seeds_that_once_failed_pass),
        STORY(test_wide_seeds_that_once_failed_pass),
        STORY(test_seeds_with_changing_members_that_once_failed_pass),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
