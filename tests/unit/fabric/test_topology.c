#include "unit/testing.h"

#include "fabric/inspect.h"

#include <string.h>

static void test_shapes_have_their_nodes_and_names(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *shape, *last_switch;
        unsigned nodes;
    } shapes[] = {{"ft2 8", "top3", 44},        {"ft3 4", "top1-1", 36},       {"ft3 4 2", "top1-1", 20},
                  {"torus 4 4", "t3-3", 80},    {"dragonfly 5 4", "g4-3", 60}, {"random 10 4", "r9", 30},
                  {"ft3 56", "top27-27", 47824}};

    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_autoptr(Fab) fab = fab_new_from_shape(shapes[i].shape, 1, NULL);
        uint8_t path[64];

        assert_int_equal(fab_node_count(fab), shapes[i].nodes);
        assert_non_null(fab_node(fab, "h1"));
        assert_non_null(fab_node(fab, "sm2"));
        assert_true(fab_directed_route(fab_end_port(fab, "sm1"), fab_end_port(fab, "sm3"), path) > 2);
        assert_true(fab_directed_route(fab_end_port(fab, "sm1"), fab_end_port(fab, shapes[i].last_switch), path) > 0);
    }
}

static void test_bad_and_huge_shapes_are_refused(G_GNUC_UNUSED void **state)
{
    static const char *const shapes[] = {"",
                                         "ft2",
                                         "ft2 0",
                                         "ft2 1",
                                         "ft2 x",
                                         "ft2 4 4",
                                         "cube 3",
                                         "ft3 58",
                                         "ft2 300",
                                         "torus 2 2 2 2 2 2 2",
                                         "torus 49151 49151 49151",
                                         "dragonfly 49151 1",
                                         "random 2 49151"};

    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(fab_new_from_shape(shapes[i], 1, &error));
        assert_non_null(error);
    }
}

static void test_capture_keeps_guids_descriptions_and_rates(G_GNUC_UNUSED void **state)
{
    g_autoptr(Fab) fab = fab_new_from_text("ibwarn: a node did not answer\r\n"
                                           "vendid=0x2c9\r\nswitchguid=0xa0(a1)\r\n"
                                           "Switch\t3 \"S-a0\"\t\t# \"core \xff\" enhanced port 0 lid 7 lmc 0\r\n"
                                           "[1]\t\"H-b0\"[2](b9) \t\t# \"node 1xSDR\" lid 3 2xNDR\r\n"
                                           "[2][ext 4]\t\"H-gone\"[1](c1) \t\t# \"gone\" lid 4 4xFDR\r\n\r\n"
                                           "caguid=0xb0\r\nCa\t2 \"H-b0\"\t\t# \"node 1xSDR\"\r\n"
                                           "[2](b9) \t\"S-a0\"[1]\t\t# lid 3 lmc 0 \"core\" lid 7 2xNDR",
                                           "capture", 1, NULL);
    FabPortView host = fab_port_view(fab_end_port(fab, "node 1xSDR"));

    assert_ptr_equal(fab_node(fab, "sm1"), fab_node(fab, "H-b0"));
    assert_int_equal(host.node_guid, 0xB0);
    assert_int_equal(host.guid, 0xB9);
    assert_int_equal(host.speed, FAB_NDR);
    assert_int_equal(host.width, 2);
    assert_int_equal(fab_port_view(fab_end_port(fab, "S-a0")).guid, 0xA1);
    assert_true(fab_node_limits(fab_node(fab, "S-a0")).enhanced_port0);
    assert_null(fab_port_peer(fab_port(fab_node(fab, "S-a0"), 2)));
}

static void test_bad_file_is_refused_with_its_line(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"# nothing", "f:1: there is no node"},
        {"[1] \"a\"[1]", "f:1: this port belongs to no node"},
        {"Hca 1 \"a\"\n[2] \"a\"[1]", "f:2: this port belongs to no node"},
        {"Hca 1 \"a\"\n[1] a", "f:2: this is not a cable"},
        {"Switch 255 \"a\"", "f:1: the number of ports"},
        {"Hca 1 \"a\"\n\nHca 1 \"a\"", "f:3: an earlier node"},
        {"Hca 1 \"a\"\n[1] \"b\"[9]\nHca 1 \"b\"", "f:2: the far end"},
        {"Hca 2 \"a\"\n[1] \"b\"[1]\n[2] \"b\"[1]\nHca 1 \"b\"", "f:3: one end of this cable has another"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(fab_new_from_text(cases[i][0], "f", 1, &error));
        assert_memory_equal(error->message, cases[i][1], strlen(cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shapes_have_their_nodes_and_names),
        cmocka_unit_test(test_bad_and_huge_shapes_are_refused),
        cmocka_unit_test(test_capture_keeps_guids_descriptions_and_rates),
        cmocka_unit_test(test_bad_file_is_refused_with_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
