/* `status` and `wait-up` claim no more than hosts have. */
#include "story.h"

#include <infiniband/umad_sm.h>

#include "cluster/state.h"

static const char *const hosts[] = {"h1", "h2", "h3", "h5", "h6"};

static const char *status(Sim *sim, const char *member)
{
    return sim_command(sim, member, "status")->json;
}

static void assert_waits(Sim *sim, const char *member, const char *why)
{
    const Pb__Reply *reply = sim_command(sim, member, "wait-up");

    assert_int_equal(reply->exit_status, 1);
    assert_says(reply->message, why);
}

static void drop_smps(FabPort *port, uint16_t attribute)
{
    fab_port_set_noise(port, &(FabNoise){.lose = 100, .attribute = attribute});
}

static void test_a_fabric_without_faults_is_healthy_and_up_on_every_member(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    for (unsigned member = 0; member < 3; member++) {
        assert_reply(sim, sim_name(sim, member), "wait-up", 0);
        assert_string_equal(sim_command(sim, sim_name(sim, member), "status")->message,
                            "Healthy: sm1 is master (epoch 1). The fabric is healthy.");
    }
    story_end(state);
}

static void test_the_fabric_is_not_up_while_no_host_is_active(void **state)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_PKEY_TABLE, UMAD_SM_ATTR_NODE_INFO};

    for (size_t way = 0; way < G_N_ELEMENTS(attributes); way++) {
        Sim *sim = story_new(state, (SimSetup){0});

        for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
            drop_smps(sim_port(sim, hosts[i]), attributes[way]);
        sim_start_all(sim);
        sim_await_master(sim, "sm1", 20000);
        assert_waits(sim, "sm2", "and 2 more: no host could be made Active");
        assert_says(sim_command(sim, "sm2", "status")->message, "Cluster healthy, fabric critical: ");
        assert_reply(sim, "sm2", "status", 0);

        /* The others are now single faulty ports. */
        fab_port_set_noise(sim_port(sim, "h1"), NULL);
        assert_reply(sim, "sm2", "wait-up", 0);
        assert_says(status(sim, "sm2"), "\"fabric_health\":\"degraded\"");
        for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
            fab_port_set_noise(sim_port(sim, hosts[i]), NULL);
        sim_run_ms(sim, 15000);
        story_end(state);
    }
}

static void test_the_fabric_is_not_up_while_keys_are_withheld_from_new_ports(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    for (unsigned member = 0; member < 3; member++)
        sim_kill(sim, sim_name(sim, member));
    sim_start(sim, "sm2");
    sim_await_master(sim, "sm2", 6000);
    assert_reply(sim, "sm2", "wait-up", 0);

    fab_node_reboot(fab_port_node(sim_host(sim, 1)), FAB_MS);
    sim_fabric_changed(sim);
    sim_run_ms(sim, 1000);
    assert_waits(sim, "sm2", "\"h1\" port 1: P_Keys are withheld");
    assert_says(status(sim, "sm2"), "\"fabric_health\":\"critical\"");
    assert_reply(sim, "sm2", "recover --trust-policy", 0);
    assert_reply(sim, "sm2", "wait-up", 0);
    assert_true(sim_holds_tenant(sim, 1, 0));
    assert_says(status(sim, "sm2"), "\"fabric_health\":\"healthy\"");
    sim_start_all(sim);
    story_end(state);
}

static void test_the_fabric_is_not_up_until_the_newest_policy_is_written(void **state)
{
    for (unsigned member = 0; member < 2; member++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        fab_set_noise(sim_fabric(sim),
                      &(FabNoise){.late = 100, .late_us = 40 * FAB_MS, .attribute = UMAD_SM_ATTR_PKEY_TABLE});
        sim_change_tenant(sim, "sm1", 0, 6);
        while (!sim_count_logged(sim, "policy changed") && !sim_failure(sim))
            sim_run_ms(sim, 1);
        sim_run_ms(sim, 25);
        assert_false(sim_holds_tenant(sim, 1, 0));
        assert_reply(sim, sim_name(sim, member), "wait-up", 0);
        assert_true(sim_holds_tenant(sim, 1, 0) && sim_holds_tenant(sim, 2, 0));
        fab_set_noise(sim_fabric(sim), NULL);
        sim_await_tenants(sim);
        story_end(state);
    }
}

static void offer_partitions(Sim *sim, const char *name, const char *partitions)
{
    g_autoptr(GBytes) text = g_bytes_new_static(partitions, strlen(partitions));
    PolicyFiles files = {.texts[FILE_PARTITIONS] = text, .paths[FILE_PARTITIONS] = "partitions.conf"};

    member_offer_files(process_find(sim, name)->member, &files, false);
}

static void test_wait_up_waits_for_a_reload_unless_that_waits_for_a_member(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    offer_partitions(sim, "sm2", "Default=0x7fff, ipoib : ALL=full ;");
    sim_run_ms(sim, 1000);
    unsigned changes = sim_count_logged(sim, "policy changed");

    offer_partitions(sim, "sm2", "Default=0x7fff, ipoib, rate=6 : ALL=full ;");
    assert_reply(sim, "sm2", "wait-up", 0);
    assert_int_equal(sim_count_logged(sim, "policy changed"), changes + 1);

    sim_kill(sim, "sm3");
    offer_partitions(sim, "sm2", "Default=0x7fff, ipoib, rate=6 : ALL=full ; t0=0x10 : ;");
    assert_reply(sim, "sm2", "wait-up", 0);
    assert_int_equal(sim_count_logged(sim, "files not adopted yet"), 1);
    offer_partitions(sim, "sm2", "Default=0x7fff, ipoib : ALL=full ;");
    sim_run_ms(sim, 1000);
    sim_start(sim, "sm3");
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_fabric_without_faults_is_healthy_and_up_on_every_member),
        STORY(test_the_fabric_is_not_up_while_no_host_is_active),
        STORY(test_the_fabric_is_not_up_while_keys_are_withheld_from_new_ports),
        STORY(test_the_fabric_is_not_up_until_the_newest_policy_is_written),
        STORY(test_wait_up_waits_for_a_reload_unless_that_waits_for_a_member),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
