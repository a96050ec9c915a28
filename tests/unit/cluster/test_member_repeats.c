/* Commands about members that are repeated or cut short. */
#include "story.h"

#include "cluster/state.h"

static bool lists(Sim *sim, const char *text)
{
    return strstr(sim_command(sim, "sm2", "member_list")->json, text) != NULL;
}

static Sim *begin_with_spare(void **state)
{
    return story_begin(state, (SimSetup){.members = 4, .founders = 3});
}

static char *entry_of(Sim *sim, const char *name)
{
    const Cluster *cluster = &process_find(sim, name)->options->cluster;
    const ClusterMember *member = &cluster->members[cluster_find(cluster, name)];

    return g_strdup_printf("%s=%s:%u", name, member->host, member->port);
}

static void ask(Sim *sim, const char *words, bool waits)
{
    g_autofree char *entry = entry_of(sim, "sm4"), *line = g_strconcat(words, " ", entry, NULL);

    if (waits)
        assert_reply(sim, "sm2", line, 0);
    else
        sim_begin_command(sim, "sm2", line);
}

static void test_each_command_can_be_repeated(void **state)
{
    Sim *sim = begin_with_spare(state);

    sim_kill(sim, "sm3");
    assert_reply(sim, "sm2", "member_remove sm3", 0);
    assert_reply(sim, "sm2", "member_removed sm3", 0);
    assert_reply(sim, "sm2", "member_remove sm3", 0);
    ask(sim, "member_replace sm3", true);
    ask(sim, "member_replace sm3", true);
    ask(sim, "member_replace sm4", true);
    ask(sim, "member_add", true);
    assert_reply(sim, "sm2", "member_add sm4=elsewhere:1", 1);
    assert_int_equal(sim_count_logged(sim, "member removed name=sm4"), 0);
    sim_start_newcomer(sim, "sm4");
    story_end(state);
}

static void test_a_master_is_replaced_though_the_client_has_gone(void **state)
{
    Sim *sim = begin_with_spare(state);

    ask(sim, "member_replace sm1", false);
    while (!sim_count_logged(sim, "master changed from=sm1") && !sim_failure(sim) && sim->awaited_client)
        sim_run_ms(sim, 1);
    member_client_gone(process_find(sim, "sm2")->member, sim->awaited_client);
    sim_run_ms(sim, 10000);
    assert_true(lists(sim, "\"sm4\""));
    assert_false(lists(sim, "\"name\":\"sm1\""));
    sim_start_newcomer(sim, "sm4");
    story_end(state);
}

static void test_a_refused_replacement_removes_nobody(void **state)
{
    Sim *sim = begin_with_spare(state);

    assert_reply(sim, "sm2", "member_replace sm3 sm1=elsewhere:1", 1);
    assert_reply(sim, "sm2", "member_replace sm2 sm4=elsewhere:1", 1);
    sim_run_ms(sim, 3000);
    assert_int_equal(sim_count_logged(sim, "member removed"), 0);
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_each_command_can_be_repeated),
        STORY(test_a_master_is_replaced_though_the_client_has_gone),
        STORY(test_a_refused_replacement_removes_nobody),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
