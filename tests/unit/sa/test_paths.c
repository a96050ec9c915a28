#include "unit/sa/rig.h"

enum { DLID = 40, SLID = 42, REVERSIBLE = 49, PKEY = 50, SL = 53, MTU = 54, RATE = 55, LIFETIME = 56 };
enum { EXACTLY = 0x80, RATE_10 = 3, RATE_20 = 6, RATE_30 = 4, RATE_40 = 7 };

static void assert_path(Rig *rig, Request request, uint8_t mtu, uint8_t rate)
{
    assert_answer(rig, request, 0);
    assert_int_equal(rig_field(rig, 0, MTU, 1), EXACTLY | mtu);
    assert_int_equal(rig_field(rig, 0, RATE, 1), EXACTLY | rate);
}

static void test_every_kernel_mask_gets_the_path(void **state)
{
    Rig *rig = *state;
    static const uint64_t masks[] = {0x340c, 0x300f, 0x780f, 0x3c0f};

    for (unsigned i = 0; i < G_N_ELEMENTS(masks); i++) {
        Request request = path_request(1, 4);

        request.mask = masks[i];
        put_be(request.data, 8, 0x1234);
        assert_path(rig, request, 5, RATE_40);
        assert_int_equal(rig_field(rig, 0, 0, 8), masks[i] & 1 ? 0x1234 : 0);
        assert_memory_equal(rig_answer(rig)->mad + 56 + 8, request.data + 8, 32);
        assert_int_equal(rig_field(rig, 0, DLID, 2), LID(4));
        assert_int_equal(rig_field(rig, 0, SLID, 2), LID(1));
        assert_int_equal(rig_field(rig, 0, 44, 4), 0); /* A hop limit would make the host add a GRH. */
        assert_int_equal(rig_field(rig, 0, REVERSIBLE, 3), 0x80ffff);
        assert_int_equal(rig_field(rig, 0, LIFETIME, 1), EXACTLY | 18);
    }
}

static void test_path_has_the_limits_of_the_links_that_it_takes_both_ways(void **state)
{
    Rig *rig = *state;

    rig_set_link(rig_switch_port(rig, SWITCH_A, 8), 3, 1);
    rig_publish(rig);
    assert_path(rig, path_request(1, 4), 5, RATE_40);
    rig_set_route(rig, SWITCH_B, LID(1), 8);
    rig_publish(rig);
    assert_path(rig, path_request(1, 4), 3, RATE_10);
    assert_path(rig, path_request(1, 2), 5, RATE_40);
}

static void test_unknown_rates_and_port_0_set_no_limit(void **state)
{
    Rig *rig = *state;

    rig_set_link(rig_switch_port(rig, SWITCH_A, 7), 5, 0);
    rig_publish(rig);
    assert_path(rig, path_request(1, SWITCH_B), 4, RATE_40);
    assert_path(rig, path_request(SWITCH_A, 4), 4, RATE_40);
}

static void test_no_route_gives_no_record(void **state)
{
    Rig *rig = *state;
    static const uint8_t ports[] = {LFT_NO_PORT, 0, 1, 5, 7, 9}; /* Also unwired, another host, a loop, too high. */
    Request one_way = path_request(4, 1);

    one_way.mask = 0x340c;
    for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++) {
        rig_set_route(rig, SWITCH_B, LID(4), ports[i]);
        rig_publish(rig);
        assert_answer(rig, path_request(1, 4), NO_RECORDS);
        assert_answer(rig, path_request(4, 1), NO_RECORDS);
        assert_answer(rig, one_way, 0);
        assert_int_equal(rig_field(rig, 0, REVERSIBLE, 1), 0);
    }
}

static void test_unknown_end_gives_no_record(void **state)
{
    Rig *rig = *state;
    Request foreign = path_request(1, 4), other_lid = path_request(1, 4);

    foreign.data[15] = 1;
    other_lid.mask |= 1 << 4;
    put_be(other_lid.data + DLID, 2, LID(5));
    assert_answer(rig, path_request(1, 99), NO_RECORDS);
    assert_answer(rig, foreign, NO_RECORDS);
    assert_answer(rig, other_lid, NO_RECORDS);
}

static void test_hosts_reach_themselves_and_each_other_without_a_switch(void **state)
{
    Rig *rig = *state;

    port_link(rig_port(rig, 1), rig_port(rig, 2));
    rig_publish(rig);
    assert_path(rig, path_request(1, 2), 5, RATE_40);
    assert_answer(rig, path_request(1, 3), NO_RECORDS);
    assert_path(rig, path_request(1, 1), 5, RATE_40);
    assert_int_equal(rig_field(rig, 0, LIFETIME, 1), EXACTLY);
}

static void test_selectors_lower_a_path_but_never_raise_it(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 4);

    request.mask |= 0xf << 16;
    put_be(request.data + MTU, 2, 0x4447); /* Less than 2048, and less than 40 Gb/s. */
    assert_path(rig, request, 3, RATE_30);
    put_be(request.data + MTU, 2, 0xc186); /* The best, and exactly 20 Gb/s. */
    assert_path(rig, request, 5, RATE_20);
    put_be(request.data + MTU, 2, 0x040f); /* Above 2048, and above 25 Gb/s, whose code is higher. */
    assert_path(rig, request, 5, RATE_40);
    put_be(request.data + MTU, 2, 0x05c0);
    assert_answer(rig, request, NO_RECORDS);
    put_be(request.data + MTU, 2, 0xc08c);
    assert_answer(rig, request, NO_RECORDS);
}

static void map_to_vl15(Rig *rig, unsigned node, unsigned port, unsigned input, bool drops)
{
    DbBatch *batch = db_batch_new(rig->view);
    uint8_t table[8] = {[TENANT_SL / 2] = drops ? 0x2f : 0xf3};

    db_put(batch, DB_KEY(DB_QOS_TABLE, GUID(node), 0x17, port, input), table, sizeof table);
    rig_apply(rig, batch);
}

static void test_no_path_has_an_sl_that_a_port_on_its_way_drops(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 4), one_way;
    /* The source, a link between switches, and the last switch. */
    static const unsigned ports[][3] = {
        {1, 1, DB_QOS_EVERY_INPUT}, {SWITCH_A, 7, DB_QOS_EVERY_INPUT}, {SWITCH_B, 4, 7}};

    rig_set_tenant(rig, 1, MEMBERSHIP_FULL);
    rig_set_tenant(rig, 4, MEMBERSHIP_FULL);
    rig_publish(rig);
    put_be(request.data + PKEY, 2, TENANT);
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        map_to_vl15(rig, ports[i][0], ports[i][1], ports[i][2], true);
        assert_answer(rig, request, NO_RECORDS);
        assert_answer(rig, path_request(1, 4), 0); /* It has another SL. */
        map_to_vl15(rig, ports[i][0], ports[i][1], ports[i][2], false);
        assert_answer(rig, request, 0);
    }
    map_to_vl15(rig, SWITCH_A, 8, DB_QOS_EVERY_INPUT, true); /* Not on the way. */
    assert_answer(rig, request, 0);

    map_to_vl15(rig, SWITCH_B, 7, DB_QOS_EVERY_INPUT, true); /* On the way back. */
    one_way = request;
    one_way.data[REVERSIBLE] = 1;
    assert_answer(rig, request, NO_RECORDS);
    assert_answer(rig, one_way, 0);
    assert_int_equal(rig_field(rig, 0, REVERSIBLE, 1), 0);
}

static void test_path_needs_a_full_member_and_has_the_partitions_sl(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 4);

    put_be(request.data + PKEY, 2, TENANT | PKEY_FULL);
    rig_set_tenant(rig, 1, MEMBERSHIP_LIMITED);
    for (Membership membership = MEMBERSHIP_NONE; membership <= MEMBERSHIP_FULL; membership++) {
        rig_set_tenant(rig, 4, membership);
        rig_publish(rig);
        assert_answer(rig, request, membership == MEMBERSHIP_FULL ? 0 : NO_RECORDS);
    }
    assert_int_equal(rig_field(rig, 0, SL, 1), TENANT_SL);
    request.mask = 0x800c; /* By SL, with no P_Key. */
    request.data[SL] = TENANT_SL;
    assert_answer(rig, request, 0);
    assert_int_equal(rig_field(rig, 0, PKEY, 2), TENANT);
}

static void test_requester_sees_only_ports_that_share_a_key(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 4), all = {2, GET_TABLE, PATH, .mask = 0};

    assert_answer(rig, all, 0);
    assert_int_equal(rig_records(rig), 8 * 8);
    port_set_pkeys(rig_port(rig, 2), &(uint16_t){PKEY_DEFAULT}, 1);
    port_set_pkeys(rig_port(rig, 4), &(uint16_t){PKEY_DEFAULT}, 1);
    rig_publish(rig);
    assert_answer(rig, request, 0);
    request.host = 2;
    assert_answer(rig, request, NO_RECORDS);
    assert_answer(rig, all, 0);
    assert_int_equal(rig_records(rig), 7 * 7 - 1);
}

static void test_lmc_gives_each_pair_of_lids_its_own_route(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 4);
    unsigned seen = 0;

    fabric_set_lid(rig->fabric, rig_port(rig, 1), LID(1), 1);
    fabric_set_lid(rig->fabric, rig_port(rig, 4), LID(4), 2);
    rig_set_link(rig_switch_port(rig, SWITCH_A, 8), 3, 4);
    rig_publish(rig);
    request.method = GET_TABLE;
    request.data[REVERSIBLE] = 0x80 | 3;
    assert_answer(rig, request, 0);
    assert_int_equal(rig_records(rig), 3);
    request.data[REVERSIBLE] = 0x80 | 127;
    assert_answer(rig, request, 0);
    assert_int_equal(rig_records(rig), 8);
    for (unsigned i = 0; i < 8; i++) {
        uint64_t dlid = rig_field(rig, i, DLID, 2);

        seen |= 1U << ((dlid - LID(4)) * 2 + rig_field(rig, i, SLID, 2) - LID(1));
        assert_int_equal(rig_field(rig, i, MTU, 1), EXACTLY | (dlid % 2 ? 3 : 5));
    }
    assert_int_equal(seen, 0xff);
}

static void test_query_for_too_many_paths_is_refused(void **state)
{
    Rig *rig = *state;

    for (unsigned host = 1; host <= HOSTS; host++)
        fabric_set_lid(rig->fabric, rig_port(rig, host), (uint16_t)(128 * host), 7);
    rig_publish(rig);
    assert_answer(rig, ((Request){SWITCH_A, GET_TABLE, PATH, .mask = 0}), NO_RESOURCES);
}

static void test_path_to_a_group_has_its_mlid(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 4);

    put_gid(request.data + 8, BROADCAST);
    assert_path(rig, request, 4, RATE_10);
    assert_int_equal(rig_field(rig, 0, DLID, 2), MLID_FIRST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_every_kernel_mask_gets_the_path),
        RIG_TEST(test_path_has_the_limits_of_the_links_that_it_takes_both_ways),
        RIG_TEST(test_unknown_rates_and_port_0_set_no_limit),
        RIG_TEST(test_no_route_gives_no_record),
        RIG_TEST(test_unknown_end_gives_no_record),
        RIG_TEST(test_hosts_reach_themselves_and_each_other_without_a_switch),
        RIG_TEST(test_selectors_lower_a_path_but_never_raise_it),
        RIG_TEST(test_no_path_has_an_sl_that_a_port_on_its_way_drops),
        RIG_TEST(test_path_needs_a_full_member_and_has_the_partitions_sl),
        RIG_TEST(test_requester_sees_only_ports_that_share_a_key),
        RIG_TEST(test_lmc_gives_each_pair_of_lids_its_own_route),
        RIG_TEST(test_query_for_too_many_paths_is_refused),
        RIG_TEST(test_path_to_a_group_has_its_mlid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
