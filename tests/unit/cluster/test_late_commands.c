/* A command that has timed out, and the ones that follow it. */
#include "story.h"

#include "cluster/state.h"
#include "command/request.h"

#define HASTY_CLIENT (UINT64_C(1) << 40)

enum { HASTE_MS = 100, CUT_MS = 700 };

/* sm3 passes it on to the master, which hears of it only when the Ethernet heals. */
static void time_out(Sim *sim, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    scoped_message Pb__Request *request = request_new(g_strdelimit(words[0], "_", ' '));

    for (char **word = words + 1; *word; word++)
        request_add_operand(request, *word);
    request->timeout_ms = HASTE_MS;
    g_autoptr(GBytes) packed = message_pack(&request->base);

    sim_cut(sim, "sm3", "sm1");
    member_request(process_find(sim, "sm3")->member, HASTY_CLIENT, packed);
    sim_run_ms(sim, CUT_MS);
}

static void heal(Sim *sim)
{
    sim_heal_ethernet(sim);
    sim_run_ms(sim, 5000);
}

static void test_a_change_of_policy_that_timed_out_does_not_undo_a_later_one(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    time_out(sim, "policy_set sweep_interval 7");
    assert_reply(sim, "sm2", "policy_set sweep_interval 9", 0);
    heal(sim);
    assert_says(sim_command(sim, "sm2", "policy_show")->json, "\"sweep_interval\":\"9\"");
    story_end(state);
}

static void test_a_pause_that_timed_out_does_not_undo_a_later_resume(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    time_out(sim, "pause");
    assert_reply(sim, "sm2", "resume", 0);
    heal(sim);
    assert_says(sim_command(sim, "sm2", "status")->json, "\"paused\":false");
    story_end(state);
}

static void test_a_change_that_is_only_delayed_is_made(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_cut(sim, "sm3", "sm1");
    sim_begin_command(sim, "sm3", "policy_set sweep_interval 7");
    sim_run_ms(sim, CUT_MS);
    heal(sim);
    assert_says(sim_command(sim, "sm2", "policy_show")->json, "\"sweep_interval\":\"7\"");
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_change_of_policy_that_timed_out_does_not_undo_a_later_one),
        STORY(test_a_pause_that_timed_out_does_not_undo_a_later_resume),
        STORY(test_a_change_that_is_only_delayed_is_made),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
