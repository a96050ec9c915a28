/* A new adapter in the place of an old one. */
#include "story.h"

#include <inttypes.h>

#include "config/qos_rename.h"

#define NEW_GUID UINT64_C(0x0002c90300d4e5f6)
#define WRONG_GUID UINT64_C(0x0002c90300d4e5f7)

typedef struct {
    Sim *sim;
    FabPort *port;
    uint64_t guid;
    uint16_t lid;
} Old;

static uint32_t replace(Sim *sim, uint64_t old_guid, uint64_t new_guid, const char *flags)
{
    g_autofree char *line = g_strdup_printf("port_replace %#" PRIx64 " %#" PRIx64 "%s", old_guid, new_guid, flags);

    return sim_command(sim, "sm2", line)->exit_status;
}

static Old pull_old_adapter(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *port = sim_port(sim, "h2");
    Old old = {sim, port, fab_port_view(port).guid, fab_port_view(port).lid};

    assert_int_equal(replace(sim, old.guid, NEW_GUID, ""), 1);
    story_pull(sim, port);
    sim_settle(sim);
    return old;
}

static void plug_in_new_adapter(const Old *old)
{
    fab_node_set_guid(fab_port_node(old->port), NEW_GUID - 0x100);
    fab_port_set_guid(old->port, NEW_GUID);
    fab_port_set_lid(old->port, 0, 0);
    story_replug(old->sim, old->port);
    sim_settle(old->sim);
}

static void test_an_adapter_named_beforehand_gets_the_lid_from_the_next_master(void **state)
{
    Old old = pull_old_adapter(state);

    assert_int_equal(replace(old.sim, WRONG_GUID, NEW_GUID, ""), 1);
    assert_int_equal(replace(old.sim, old.guid, WRONG_GUID, ""), 0);
    assert_int_equal(replace(old.sim, WRONG_GUID, NEW_GUID, ""), 0);
    assert_reply(old.sim, "sm1", "failover", 0);
    plug_in_new_adapter(&old);
    assert_int_equal(fab_port_view(old.port).lid, old.lid);
    story_end(state);
}

static void test_a_live_adapter_has_the_lid_when_the_command_returns(void **state)
{
    Old old = pull_old_adapter(state);

    sim_excuse_lids(old.sim);
    plug_in_new_adapter(&old);
    assert_int_equal(replace(old.sim, old.guid, NEW_GUID, ""), 1);
    assert_int_equal(replace(old.sim, old.guid, NEW_GUID, " --force --dry-run"), 0);
    sim_settle(old.sim);
    assert_int_not_equal(fab_port_view(old.port).lid, old.lid);
    assert_int_equal(replace(old.sim, old.guid, NEW_GUID, " --force"), 0);
    assert_int_equal(fab_port_view(old.port).lid, old.lid);
    assert_true(story_can_reach(old.sim, "h1", "h2"));
    sim_settle(old.sim);

    uint64_t sets = sim_sets_sent(old.sim, NULL);

    assert_int_equal(replace(old.sim, old.guid, NEW_GUID, ""), 0);
    assert_int_equal(sim_sets_sent(old.sim, NULL), sets);
    assert_true(story_hosts_get_paths(old.sim, "h1", "h2"));
    story_end(state);
}

static void test_an_old_adapter_that_came_back_keeps_its_lid(void **state)
{
    Old old = pull_old_adapter(state);

    assert_int_equal(replace(old.sim, old.guid, NEW_GUID, ""), 0);
    story_replug(old.sim, old.port);
    sim_settle(old.sim);
    story_pull(old.sim, old.port);
    sim_settle(old.sim);
    sim_excuse_lids(old.sim);
    plug_in_new_adapter(&old);
    assert_int_not_equal(fab_port_view(old.port).lid, old.lid);
    story_end(state);
}

static GBytes *renamed(const char *text)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));

    return qos_rename_port(bytes, 0x20001, 0x30001, NULL);
}

static void test_qos_rules_follow_a_guid_but_not_out_of_a_range(void **state G_GNUC_UNUSED)
{
#define RULES(guid)                                                                                                    \
    "qos-ulps\ndefault : 0\nany, target-port-guid " guid                                                               \
    ",0x7 : 1 # 0x20001\nany, service-id 0x20001 : 2\nend-qos-ulps\n"
    g_autoptr(GBytes) text = renamed(RULES("0x20001"));
    g_autoptr(GBytes) both = renamed(RULES("0x20001-0x40000"));

    assert_int_equal(g_bytes_get_size(text), strlen(RULES("0x0000000000030001")));
    assert_memory_equal(g_bytes_get_data(text, NULL), RULES("0x0000000000030001"), g_bytes_get_size(text));
    assert_non_null(both);
    assert_null(renamed(RULES("0x20001-0x20005")));
    assert_null(renamed(RULES("0x30001")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_an_adapter_named_beforehand_gets_the_lid_from_the_next_master),
        STORY(test_a_live_adapter_has_the_lid_when_the_command_returns),
        STORY(test_an_old_adapter_that_came_back_keeps_its_lid),
        cmocka_unit_test(test_qos_rules_follow_a_guid_but_not_out_of_a_range),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
