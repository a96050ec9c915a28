/* The operator's tools that need a master: path, verify, sweep, reroute, and port isolate and release. */
#include "story.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <jansson.h>

#include "cluster/state.h"
#include "command/request.h"
#include "mad/attributes.h"

/* sim_command() takes verbs of one word only. */
static uint32_t ask_port(Sim *sim, const char *verb, const char *name)
{
    scoped_message Pb__Request *request = request_new(verb);

    request_add_operand(request, name);
    request->timeout_ms = 20000;
    g_autoptr(GBytes) bytes = message_pack(&request->base);

    member_request(process_find(sim, "sm2")->member, sim->awaited_client = ++sim->last_client, bytes);
    while (sim->awaited_client && !sim_failure(sim))
        sim_run_ms(sim, 1);
    assert_null(sim_failure(sim));
    return sim->reply->exit_status;
}

/* A number in the last reply, or the size of an array. `inner` may be NULL. */
static json_int_t figure(Sim *sim, const char *key, const char *inner)
{
    json_auto_t *json = json_loads(sim->reply->json, 0, NULL);
    const json_t *value = inner ? json_object_get(json_object_get(json, key), inner) : json_object_get(json, key);

    return json_is_array(value)     ? (json_int_t)json_array_size(value)
           : json_is_integer(value) ? json_integer_value(value)
                                    : -1;
}

static FabNode *node_called(Sim *sim, const char *name)
{
    return fab_node(sim_fabric(sim), name);
}

static uint16_t lid_of(Sim *sim, const char *name)
{
    return fab_port_view(fab_end_port(sim_fabric(sim), name)).lid;
}

static void misroute(Sim *sim, const char *name, uint16_t lid, unsigned port)
{
    FabNode *node = node_called(sim, name);
    unsigned block = lid / SMP_DATA_BYTES;
    uint8_t ports[SMP_DATA_BYTES];

    for (unsigned i = 0; i < SMP_DATA_BYTES; i++)
        ports[i] = (uint8_t)fab_switch_route(node, (uint16_t)(block * SMP_DATA_BYTES + i));
    ports[lid % SMP_DATA_BYTES] = (uint8_t)port;
    assert_int_equal(sim_meddle(sim, fab_port(node, 0), UMAD_SM_ATTR_LINEAR_FT, block, ports), 0);
}

static unsigned routes_out_of(const FabPort *port)
{
    unsigned count = 0;

    for (uint16_t lid = 1; lid < 256; lid++)
        count += fab_switch_route(fab_port_node(port), lid) == fab_port_number(port);
    return count;
}

static void assert_mended(Sim *sim, uint64_t tables)
{
    assert_reply(sim, "sm1", "sweep", 0);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    assert_reply(sim, "sm3", "verify", 0);
}

static bool shows_hops(Sim *sim, const char *from, uint16_t lid)
{
    g_autoptr(GPtrArray) exits = g_ptr_array_new();
    json_auto_t *json = json_loads(sim->reply->json, 0, NULL);
    const json_t *hops = json_object_get(json, "hops");
    bool is_right = fab_trace(sim_port(sim, from), lid, 0, exits) && json_array_size(hops) == exits->len + 1;

    for (unsigned i = 0; is_right && i < exits->len; i++) {
        const FabPort *exit = exits->pdata[i];
        const char *description = "";
        int out = 0, mtu = 0, in = 0;

        json_unpack(json_array_get(hops, i), "{ss si si}", "description", &description, "out", &out, "mtu", &mtu);
        json_unpack(json_array_get(hops, i + 1), "{si}", "in", &in);
        is_right = g_str_equal(description, fab_node_description(fab_port_node(exit))) &&
                   (unsigned)out == fab_port_number(exit) && (unsigned)in == fab_port_number(fab_port_peer(exit)) &&
                   mtu == 128 << fab_port_view(exit).mtu;
    }
    return is_right;
}

static void test_path_shows_the_hops_that_a_packet_takes_to_each_lid(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 4", .flags = "--lmc 1"});
    char line[100];

    for (uint16_t lid = lid_of(sim, "sm3"); lid < lid_of(sim, "sm3") + 2; lid++) {
        g_snprintf(line, sizeof line, "path 0x%" PRIx64 " %u", fab_port_view(sim_port(sim, "sm1")).guid, lid);
        assert_reply(sim, "sm2", line, 0);
        assert_says(sim->reply->message, "through 5 switches");
        assert_true(shows_hops(sim, "sm1", lid));
    }
    assert_reply(sim, "sm1", "path sm1 sm1", 0);
    assert_int_equal(figure(sim, "hops", NULL), 1);
    assert_reply(sim, "sm1", "path leaf0-0 top0-0", 0);
    assert_int_equal(figure(sim, "hops", NULL), 3);
    assert_reply(sim, "sm3", "path sm1 nobody", 1);
    assert_says(sim->reply->message, "nothing on the fabric is called \"nobody\"");
    story_end(state);
}

static void test_verify_of_a_sound_fabric_writes_nothing(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 4"});
    uint64_t sets = sim_sets_sent(sim, NULL);

    assert_reply(sim, "sm2", "verify", 0);
    assert_int_equal(figure(sim, "nodes", NULL), fab_node_count(sim_fabric(sim)));
    sim_run_ms(sim, 100);
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    story_end(state);
}

static void test_verify_finds_a_changed_table_that_still_delivers(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));
    uint16_t lid = lid_of(sim, "sm3");

    misroute(sim, "leaf0", lid, fab_switch_route(node_called(sim, "leaf0"), lid) == 3 ? 4 : 3);
    assert_true(story_can_reach(sim, "sm1", "sm3"));
    assert_reply(sim, "sm2", "verify", 1);
    assert_says(sim->reply->message, "1 difference, 0 lost routes and no credit loop");
    assert_says(sim->reply->json, "\"description\":\"leaf0\"");
    assert_mended(sim, tables);
    story_end(state);
}

static void test_verify_finds_a_lost_route(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    misroute(sim, "leaf1", lid_of(sim, "sm3"), 255);
    assert_reply(sim, "sm2", "verify", 1);
    assert_int_equal(figure(sim, "routes", "lost_host_routes"), 1);
    assert_says(sim->reply->json, "goes to port 255");
    assert_mended(sim, tables);
    story_end(state);
}

static void test_verify_finds_a_loop(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));
    uint16_t lid = lid_of(sim, "sm3");
    FabNode *leaf = node_called(sim, "leaf1");
    FabPort *back = fab_port_peer(fab_port(leaf, fab_switch_route(leaf, lid)));

    sim->apart_until_us = INT64_MAX; /* Or the simulation would stop at the loop. */
    misroute(sim, fab_node_name(fab_port_node(back)), lid, fab_port_number(back));
    assert_reply(sim, "sm2", "verify", 1);
    assert_says(sim->reply->message, "and a credit loop");
    assert_mended(sim, tables);
    story_end(state);
}

static void test_verify_finds_a_table_whose_top_was_lowered(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));
    SmpData data = switch_info_encode(&(SmpData){0}, &(SwitchSettings){.lft_top = 1}, false);

    assert_int_equal(sim_meddle(sim, fab_port(node_called(sim, "leaf1"), 0), UMAD_SM_ATTR_SWITCH_INFO, 0, data.bytes),
                     0);
    assert_reply(sim, "sm1", "verify", 1);
    assert_says(sim->reply->json, "the unicast table ends at LID 1,");
    assert_true(figure(sim, "routes", "lost_host_routes") > 0);
    assert_mended(sim, tables);
    story_end(state);
}

static void test_verify_finds_a_link_that_went_down_unheard_and_a_mute_switch(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    fab_set_noise(sim_fabric(sim), &(FabNoise){.lose = 100, .scope = FAB_NOISE_TRAPS});
    story_pull(sim, story_uplink(sim, "sm3"));
    assert_reply(sim, "sm1", "verify", 1);
    assert_says(sim->reply->json, "the port is Down, not Active");
    assert_true(figure(sim, "routes", "lost_host_routes") > 0);
    fab_set_noise(sim_fabric(sim), NULL);
    assert_reply(sim, "sm1", "sweep", 0);
    assert_reply(sim, "sm1", "verify", 0);

    fab_node_mute(node_called(sim, "leaf1"), true);
    assert_reply(sim, "sm1", "verify", 1);
    assert_says(sim->reply->json, "does not answer");
    fab_node_mute(node_called(sim, "leaf1"), false);
    story_end(state);
}

static void test_sweep_returns_when_an_unheard_change_is_repaired(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *uplink = story_uplink(sim, "sm3");

    fab_set_noise(sim_fabric(sim), &(FabNoise){.lose = 100, .scope = FAB_NOISE_TRAPS});
    story_pull(sim, uplink);
    sim_run_ms(sim, 100);
    assert_true(routes_out_of(uplink) > 0);
    assert_reply(sim, "sm2", "sweep", 0);
    assert_int_equal(routes_out_of(uplink), 0);
    assert_true(figure(sim, "sets", NULL) > 0);
    story_end(state);
}

static void test_reroute_writes_only_without_a_dry_run(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft2 8"});

    story_pull(sim, story_uplink(sim, "sm3"));
    story_pull(sim, story_uplink(sim, "sm1"));
    sim_settle(sim);
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    assert_reply(sim, "sm2", "reroute --dry-run", 0);
    json_int_t blocks = figure(sim, "blocks", NULL);

    assert_true(blocks > 0);
    sim_run_ms(sim, 1000);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    assert_reply(sim, "sm2", "reroute", 0);
    assert_int_equal(figure(sim, "blocks", NULL), blocks);
    assert_true(fab_tables_digest(sim_fabric(sim)) != tables);
    assert_reply(sim, "sm2", "verify", 0);
    assert_reply(sim, "sm2", "reroute --dry-run", 0);
    assert_int_equal(figure(sim, "blocks", NULL), 0);
    story_end(state);
}

static void test_an_isolated_link_has_no_routes_until_it_is_released_under_any_master(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));
    FabPort *port = fab_port(node_called(sim, "leaf1"), 4);

    assert_true(routes_out_of(port) > 0);
    assert_int_equal(ask_port(sim, "port isolate", "leaf1/4"), 0);
    assert_int_equal(routes_out_of(port) + routes_out_of(fab_port_peer(port)), 0);
    assert_int_equal(figure(sim, "cut_off", NULL), 0);
    assert_reply(sim, "sm1", "failover --to=sm3", 0);
    assert_reply(sim, "sm1", "verify", 0);
    assert_int_equal(routes_out_of(port), 0);
    assert_int_equal(ask_port(sim, "port release", "leaf1/4"), 0);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    assert_int_equal(ask_port(sim, "port release", "leaf1/4"), 0);
    assert_says(sim->reply->message, "neither isolated nor in quarantine");
    story_end(state);
}

static void test_isolate_names_the_hosts_that_unplugging_cuts_off(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    assert_int_equal(ask_port(sim, "port isolate", "leaf3"), 0);
    assert_int_equal(figure(sim, "cut_off", NULL), 2);
    assert_says(sim->reply->json, "\"description\":\"sm3\"");
    assert_true(story_can_reach(sim, "sm1", "sm3"));
    assert_int_equal(ask_port(sim, "port release", "leaf3"), 0);

    assert_int_equal(ask_port(sim, "port isolate", "sm3"), 0);
    assert_says(sim->reply->message, "no routes to move. Unplugging it cuts off 1 host port.");

    assert_int_equal(ask_port(sim, "port isolate", "top0"), 0);
    assert_int_equal(ask_port(sim, "port isolate", "leaf1/4"), 0);
    assert_says(sim->reply->message, "cuts off 0 host ports, or 2 along with the other");
    assert_int_equal(ask_port(sim, "port isolate", "leaf1/99"), 1);
    story_end(state);
}

static void test_an_isolated_leaf_keeps_all_uplinks_for_its_hosts(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    assert_int_equal(ask_port(sim, "port isolate", "leaf1"), 0);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    assert_int_equal(ask_port(sim, "port isolate", "leaf1/4"), 0);
    assert_int_equal(routes_out_of(fab_port(node_called(sim, "leaf1"), 4)), 0);
    story_end(state);
}

static uint64_t guid_of(Sim *sim, const char *name)
{
    return fab_port_view(fab_end_port(sim_fabric(sim), name)).guid;
}

static void test_a_switch_that_has_left_is_released_by_its_guid(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));
    g_autofree char *guid = g_strdup_printf("0x%016" PRIx64, guid_of(sim, "top0"));
    g_autofree char *link = g_strconcat(guid, "/2", NULL);

    assert_int_equal(ask_port(sim, "port isolate", guid), 0);
    assert_int_equal(ask_port(sim, "port isolate", link), 0);
    fab_node_reboot(node_called(sim, "top0"), 8000 * FAB_MS);
    sim_run_ms(sim, 4000);
    assert_int_equal(ask_port(sim, "port release", "top0"), 1);
    assert_int_equal(ask_port(sim, "port isolate", guid), 1);
    assert_int_equal(ask_port(sim, "port release", link), 0);
    assert_int_equal(ask_port(sim, "port release", guid), 0);
    assert_int_equal(ask_port(sim, "port release", guid), 1);
    sim_run_ms(sim, 8000);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    story_end(state);
}

static Sim *begin_with_hint(void **state, const char *flag, const char *text)
{
    g_autofree char *path = NULL;

    assert_true(g_close(g_file_open_tmp(NULL, &path, NULL), NULL) && g_file_set_contents(path, text, -1, NULL));
    g_autofree char *flags = g_strdup_printf("%s %s", flag, path);
    Sim *sim = story_begin(state, (SimSetup){.flags = flags});

    g_unlink(path);
    assert_reply(sim, "sm1", "verify", 0);
    return sim;
}

static void test_each_kind_of_hint_changes_the_routes_and_a_bad_file_does_not(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t plain = fab_tables_digest(sim_fabric(sim));
    g_autofree char *leaves = g_strdup_printf("# roots\r\n 0x%" PRIx64 " leaf0\r\n\n%" PRIu64 "#leaf1",
                                              guid_of(sim, "leaf0"), guid_of(sim, "leaf1"));
    g_autofree char *bad = g_strconcat(leaves, "\nleaf2\n", NULL);
    g_autofree char *last = g_strdup_printf("0x%" PRIx64 "\n", guid_of(sim, "sm3"));
    FabNode *leaf = node_called(sim, "leaf0");
    g_autofree char *first =
        g_strdup_printf("0x%" PRIx64 "\n0x%" PRIx64, fab_port_view(fab_port_peer(fab_port(leaf, 1))).guid,
                        fab_port_view(fab_port_peer(fab_port(leaf, 2))).node_guid);

    assert_int_not_equal(fab_tables_digest(sim_fabric(begin_with_hint(state, "-a", leaves))), plain);
    assert_int_not_equal(fab_tables_digest(sim_fabric(begin_with_hint(state, "-u", last))), plain);
    assert_int_not_equal(fab_tables_digest(sim_fabric(begin_with_hint(state, "-G", first))), plain);
    assert_int_equal(fab_tables_digest(sim_fabric(begin_with_hint(state, "-a", bad))), plain);
    story_end(state);
}

static void test_without_a_master_the_tools_say_so(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 2, .last_is_witness = true});

    sim_kill(sim, "sm1");
    sim_run_ms(sim, 100);
    int64_t asked_ms = sim_now_ms(sim);

    assert_reply(sim, "sm2", "verify", 2);
    assert_true(sim_now_ms(sim) - asked_ms < 7000);
    sim_start(sim, "sm1");
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_path_shows_the_hops_that_a_packet_takes_to_each_lid),
        STORY(test_verify_of_a_sound_fabric_writes_nothing),
        STORY(test_verify_finds_a_changed_table_that_still_delivers),
        STORY(test_verify_finds_a_lost_route),
        STORY(test_verify_finds_a_loop),
        STORY(test_verify_finds_a_table_whose_top_was_lowered),
        STORY(test_verify_finds_a_link_that_went_down_unheard_and_a_mute_switch),
        STORY(test_sweep_returns_when_an_unheard_change_is_repaired),
        STORY(test_reroute_writes_only_without_a_dry_run),
        STORY(test_an_isolated_link_has_no_routes_until_it_is_released_under_any_master),
        STORY(test_isolate_names_the_hosts_that_unplugging_cuts_off),
        STORY(test_an_isolated_leaf_keeps_all_uplinks_for_its_hosts),
        STORY(test_a_switch_that_has_left_is_released_by_its_guid),
        STORY(test_each_kind_of_hint_changes_the_routes_and_a_bad_file_does_not),
        STORY(test_without_a_master_the_tools_say_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
