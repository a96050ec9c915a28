#include <string.h>

#include "config/topology.h"
#include "unit/testing.h"

static const char capture[] =
    "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1 Attr 0x11:0) bad status 110; Connection timed out\n"
    "#\n# Topology file\n\nNon-Chassis Nodes\n\nvendid=0x2c9\nswitchguid=0xa0(a0)\n"
    "Switch\t8 \"S-00000000000000a0\"\t\t# \"MF0;leaf:X/U1\" enhanced port 0 lid 7 lmc 0\n"
    "[1]\t\"H-00000000000000b0\"[2](b2) \t\t# \"lid 9 lmc 0 12xSDR\" lid 4 4xHDR\n"
    "ibwarn: [12] mad_rpc: _do_madrpc failed\n"
    "[2][ext 5]\t\"H-00000000000000c0\"[1](c1) \t\t# \"twin\" lid 7 1xFDR10\n"
    "\ncaguid=0xb0\n"
    "Ca\t2 \"H-00000000000000b0\"\t\t# \"node \"one\" #1\"\n"
    "[2](b2) \t\"S-00000000000000a0\"[1]\t\t# lid 4 lmc 1 \"MF0;leaf:X/U1\" lid 7 4xHDR\n"
    "Ca\t1 \"H-00000000000000c0\"\t\t# \"twin\"\n"
    "[1](c1) \t\"S-00000000000000a0\"[2][ext 5]\t\t# lid 7 lmc 0 \"MF0;leaf:X/U1\" lid 7 4x???\n";

static Fabric *parse(const char *text, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));

    return topology_parse("site", bytes, error);
}

static void test_a_capture_reads_the_same_however_it_was_saved(void **state G_GNUC_UNUSED)
{
    static const char *const changes[][2] = {
        {"\n", "\n"},     {"\n", "\r\n"},  {"\n", "\r"},           {"\t", "  "},
        {"\t", "\u00a0"}, {"\n", " \n  "}, {"src/", "\ufeffsrc/"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(GString) text = g_string_new(capture);

        g_string_replace(text, changes[i][0], changes[i][1], 0);
        Fabric *fabric = parse(text->str, NULL);

        assert_non_null(fabric);
        Node *leaf = fabric_node(fabric, 0xa0);
        Port *host = fabric_port(fabric, 0xb2), *twin = fabric_port(fabric, 0xc1);

        assert_string_equal(leaf->description, "MF0;leaf:X/U1");
        assert_string_equal(host->node->description, "node \"one\" #1");
        assert_ptr_equal(host->peer, &leaf->ports[1]);
        assert_ptr_equal(twin->peer, &leaf->ports[2]);
        assert_ptr_equal(fabric_port_by_lid(fabric, 5), host);
        assert_ptr_equal(fabric_port_by_lid(fabric, 7), leaf->ports);
        assert_int_equal(twin->lid, 0);
        assert_int_equal(leaf->ports[1].info.rate_mbps, 200000);
        assert_int_equal(leaf->ports[2].info.rate_mbps, 10000);
        assert_int_equal(twin->info.rate_mbps, 0);
        fabric_free(fabric);
    }
}

static void test_ibsims_format_gives_guids_and_rates(void **state G_GNUC_UNUSED)
{
    Fabric *fabric = parse("Switch 8 \"a\"\n[1] \"h\"[1]\n[2] \"b\" [2] w=1\n[3] \"b\"[3] s=7 e=2\n\n"
                           "switchguid=0x77\nSwitch 8 \"b\"\n[2] \"a\"[2]\n\nHca 1 \"h\"\n[1] \"a\"[1]\n",
                           NULL);

    assert_non_null(fabric);
    const Port *ports = fabric_node(fabric, 0x200000)->ports;

    assert_ptr_equal(ports[1].peer, fabric_port(fabric, 0x100001));
    assert_ptr_equal(ports[3].peer->node, fabric_node(fabric, 0x77));
    assert_int_equal(ports[1].info.rate_mbps, 10000);
    assert_int_equal(ports[2].info.rate_mbps, 2500);
    assert_int_equal(ports[3].info.rate_mbps, 100000);
    fabric_free(fabric);
}

static void assert_refused(const char *text, const char *pattern)
{
    g_autoptr(GError) error = NULL;

    assert_null(parse(text, &error));
    if (!g_pattern_match_simple(pattern, error->message))
        fail_msg("%s", error->message);
}

static void test_errors_name_the_line_and_the_remedy(void **state G_GNUC_UNUSED)
{
    assert_refused("", "site has no Switch or Ca line; give*");
    assert_refused("\n[1] \"a\"[1]", "site:2:1: a cable comes before any node; put*");
    assert_refused("Switch 255 \"a\"", "site:1:1: *255 ports; use 1 to 254");
    assert_refused("Switch 2 \"a\"\r\nSwitch 2 \"a\"", "site:2:1: \"a\" is described twice; keep*");
    assert_refused("Switch 2 \"a\"\nswitchguid=0x200000\nSwitch 2 \"b\"", "site:3:1: the GUID*taken; give*");
    assert_refused("Switch 2 \"a\"\n[3] \"a\"[1]", "site:2:1: \"a\" has no port 3; use 1 to 2*");
    assert_refused("Switch 2 \"a\"\n[1] \"a\"[0]", "site:2:1: \"a\" has no port 0; use 1 to 2*");
    assert_refused("Switch 2 \"a\"\n[1] \"b\"[1]", "site:2:1: *\"b\", which is not described; if*");
    assert_refused("Switch 3 \"a\"\n[1] \"a\"[2]\n[3] \"a\"[2]", "site:3:1: *two cables; make*");
    assert_refused("Switch 2 \"a\"\n[1] \"a\033", "site:2:1: *neither a node nor a cable; write*");
    assert_refused("include \"other\"", "site:1:1: include is not followed; put*");
}

static void test_too_many_switches_are_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; i <= TOPOLOGY_MAX_SWITCHES; i++)
        g_string_append_printf(text, "Switch 1 \"s%u\"\n", i);
    assert_refused(text->str, "site:8193:1: more than 8192 switches*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_capture_reads_the_same_however_it_was_saved),
        cmocka_unit_test(test_ibsims_format_gives_guids_and_rates),
        cmocka_unit_test(test_errors_name_the_line_and_the_remedy),
        cmocka_unit_test(test_too_many_switches_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
