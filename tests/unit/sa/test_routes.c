#include "unit/sa/rig.h"

enum { MULTIPATH = 0x3a, COUNTS = 3 << 19, PATH_COUNT = 1 << 6, INVALID_GID = 0x500 };

static Request multipath_request(uint8_t most)
{
    static const unsigned ends[] = {1, 2, 4, 5};
    Request request = {1, GET_MULTI, MULTIPATH, COUNTS | PATH_COUNT, .data = {[5] = most, [15] = 2, 2}};

    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        put_gid(request.data + 24 + 16 * i, (Gid){PREFIX, GUID(ends[i])});
    return request;
}

static void test_multipath_gives_paths_that_share_no_port_first(void **state)
{
    Rig *rig = *state;
    Request request = multipath_request(2);

    request.mask |= 1 << 10 | 1 << 11 | 1 << 16 | 1 << 21;
    request.data[10] = 0x40 | 4; /* Less than 2048. */
    request.data[13] = 0xab;
    request.data[23] = 0xcd;
    assert_answer(rig, request, 0);
    assert_int_equal(get_be(rig_answer(rig)->mad + 16, 2), PATH);
    assert_int_equal(rig_records(rig), 2);
    for (unsigned i = 0; i < 2; i++) {
        assert_int_equal(rig_field(rig, i, 0, 8), 0xab000000000000cd);
        assert_int_equal(rig_field(rig, i, 40, 4), (uint32_t)LID(4 + i) << 16 | LID(1 + i));
        assert_int_equal(rig_field(rig, i, 54, 1), 0x83);
    }
    fabric_set_lid(rig->fabric, rig_port(rig, 4), LID(4), 1);
    rig_publish(rig);
    assert_answer(rig, multipath_request(127), 0);
    assert_int_equal(rig_records(rig), 6);
}

static void test_bad_multipath_gets_its_status(void **state)
{
    Rig *rig = *state;
    Request vague = multipath_request(1), none = vague, many = vague, unknown = vague;

    vague.mask ^= 1 << 20;
    none.data[15] = 0;
    many.data[16] = 10;
    for (size_t i = 0; i < 11; i++)
        put_gid(many.data + 24 + 16 * i, (Gid){PREFIX, GUID(1)});
    put_gid(unknown.data + 24, BROADCAST);
    assert_answer(rig, vague, TOO_FEW);
    assert_answer(rig, none, INVALID);
    assert_answer(rig, many, INVALID);
    assert_answer(rig, unknown, INVALID_GID);
    many.data[15] = 5;
    many.data[16] = 6;
    assert_answer(rig, many, 0);
}

static void test_path_to_a_foreign_prefix_ends_at_a_router_that_can_be_reached(void **state)
{
    Rig *rig = *state;
    Request request = path_request(1, 2);

    put_be(request.data + 8, 8, 0xfec0000000000007);
    assert_answer(rig, request, NO_RECORDS);
    rig_port(rig, 4)->node->answer.bytes[2] = rig_port(rig, 5)->node->answer.bytes[2] = NODE_ROUTER;
    rig_set_route(rig, SWITCH_B, LID(4), LFT_NO_PORT);
    rig_publish(rig);
    assert_answer(rig, request, 0);
    assert_int_equal(rig_field(rig, 0, 8, 8), 0xfec0000000000007);
    assert_int_equal(rig_field(rig, 0, 40, 2), LID(5));
    assert_int_equal(rig_field(rig, 0, 47, 1), 255);
    put_be(request.data + 8, 8, PREFIX | 7);
    assert_answer(rig, request, NO_RECORDS);
}

static void change_something(Rig *rig, GRand *random)
{
    unsigned which = SWITCH_A + (unsigned)g_rand_boolean(random), number = (unsigned)g_rand_int_range(random, 1, 9);
    Port *port = rig_switch_port(rig, which, number), *host = rig_port(rig, 1 + number % HOSTS);

    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        rig_set_link(port, (uint8_t)g_rand_int_range(random, 1, 6), g_rand_boolean(random) ? 1 : 4);
        break;
    case 1:
        rig_set_route(rig, which, host->lid,
                      host->peer && host->peer->node == port->node ? host->peer->number : 7 + number % 2);
        break;
    case 2:
        if (number <= HOSTS)
            port_link(host, port);
        break;
    default:
        host->mtu = (uint8_t)g_rand_int_range(random, 1, 6); /* The switch's record stays as it is. */
    }
}

static void test_tracer_that_follows_changes_agrees_with_a_fresh_one(void **state)
{
    Rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    Request all = {SWITCH_A, GET_TABLE, PATH, .tid = 1};

    for (unsigned round = 0; round < 60; round++) {
        for (unsigned step = 0; step < 5; step++) {
            change_something(rig, random);
            rig_publish(rig);
            assert_answer(rig, all, 0);
        }
        g_autoptr(GBytes) followed = g_bytes_new(rig_answer(rig)->mad, rig_answer(rig)->size);

        rig_take_over(rig, rig_standby(rig));
        assert_answer(rig, all, 0);
        assert_int_equal(rig_answer(rig)->size, g_bytes_get_size(followed));
        assert_memory_equal(rig_answer(rig)->mad, g_bytes_get_data(followed, NULL), g_bytes_get_size(followed));
    }
    fabric_remove_node(rig->fabric, rig_port(rig, SWITCH_B)->node);
    rig_publish(rig);
    assert_answer(rig, path_request(SWITCH_A, 1),
                  rig_port(rig, 1)->peer &&
                          switch_route(rig_port(rig, SWITCH_A)->node->sw, LID(1)) == rig_port(rig, 1)->peer->number
                      ? 0
                      : NO_RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_multipath_gives_paths_that_share_no_port_first),
        RIG_TEST(test_bad_multipath_gets_its_status),
        RIG_TEST(test_path_to_a_foreign_prefix_ends_at_a_router_that_can_be_reached),
        RIG_TEST(test_tracer_that_follows_changes_agrees_with_a_fresh_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
