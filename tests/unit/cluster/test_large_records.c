/* A request that would make a record too large is refused, and the master lives on. */
#include "story.h"

static void test_a_change_whose_note_is_too_large_is_refused(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 1});
    g_autofree char *author = g_strnfill(5 << 20, 'a');
    g_autofree char *line = g_strdup_printf("partition_add blue=0x10 --author=%s", author);
    const Pb__Reply *reply = sim_command(sim, "sm1", line);

    assert_int_equal(reply->exit_status, 1);
    assert_says(reply->message, "may take 4194304");
    assert_int_equal(sim_command(sim, "sm1", "partition_add blue=0x10")->exit_status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORY(test_a_change_whose_note_is_too_large_is_refused)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
