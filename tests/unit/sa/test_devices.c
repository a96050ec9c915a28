#include "unit/sa/rig.h"

enum { PORT = 0x12, SL_TO_VL = 0x13, SWITCH = 0x14, LFT = 0x15, MFT = 0x17, MANAGER = 0x18, LINK = 0x20 };
enum { PKEYS = 0x33, ARBITRATION = 0x36 };

static Request listing(uint16_t attribute, uint16_t lid)
{
    Request request = {1, GET_TABLE, attribute, .mask = lid != 0};

    put_be(request.data, 2, lid);
    return request;
}

static unsigned count(Rig *rig, Request request)
{
    assert_int_equal(rig_ask(rig, &request), 0);
    return rig_records(rig);
}

static void test_node_is_found_by_any_lid_guid_or_description(void **state)
{
    Rig *rig = *state;
    Request by_port = {1, GET, NODE, .mask = 1 << 8}, by_node = {1, GET, NODE, .mask = 1 << 7};
    Request by_name = {1, GET, NODE, 1 << 14, .data = {[44] = 'x', 0, 'j'}};

    fabric_set_lid(rig->fabric, rig_port(rig, 2), LID(2), 1);
    g_strlcpy(rig_port(rig, 2)->node->description, "x", SMP_DATA_BYTES);
    rig_publish(rig);
    put_be(by_port.data + 24, 8, GUID(2));
    put_be(by_node.data + 16, 8, GUID(2));
    Request ways[] = {listing(NODE, LID(2) + 1), by_port, by_node, by_name};

    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        assert_int_equal(count(rig, ways[i]), 1);
        assert_int_equal(rig_field(rig, 0, 0, 2), LID(2));
        assert_int_equal(rig_field(rig, 0, 24, 8), GUID(2));
        assert_int_equal(rig_field(rig, 0, 40, 1), 1);
    }
    assert_int_equal(count(rig, listing(NODE, 0)), 8);
    assert_int_equal(count(rig, listing(NODE, 0xffff)), 0);
    assert_answer(rig, ((Request){1, GET, NODE, .mask = 0}), TOO_MANY);
}

/* Each bit of a record belongs to at most one component, and only reserved bits and LIDs to none. */
static void test_each_component_of_the_mask_tests_its_own_bits(void **state)
{
    static const struct {
        uint16_t attribute;
        unsigned components, bytes, untested_bits;
    } kinds[] = {{NODE, 14, 44, 32}, {PORT, 58, 68, 16 + 8 + 17}, {SWITCH, 21, 24, 32 + 11},
                 {LFT, 4, 72, 48},   {MFT, 6, 72, 48 + 3},        {MANAGER, 7, 25, 32}};
    Rig *rig = *state;

    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        Request request = listing(kinds[kind].attribute, kinds[kind].attribute == MANAGER ? LID(6) : LID(SWITCH_A));
        unsigned untested = 0, last_component = 0;

        assert_true(count(rig, request) > 0);
        memcpy(request.data, rig_answer(rig)->mad + 56, kinds[kind].bytes);
        uint64_t all = (UINT64_C(1) << kinds[kind].components) - 1;

        for (unsigned bit = 16; bit < kinds[kind].bytes * 8; bit++) {
            Request changed = request;
            unsigned owner = last_component;

            changed.data[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
            /* The first whose mask, with all before it, no longer gives the record. */
            for (; owner < kinds[kind].components; owner++) {
                changed.mask = all >> (kinds[kind].components - 1 - owner);
                if (!count(rig, changed) ||
                    memcmp(rig_answer(rig)->mad + 56 + 4, request.data + 4, kinds[kind].bytes - 4) != 0 ||
                    rig_field(rig, 0, 2, 1) != request.data[2])
                    break;
            }
            untested += owner == kinds[kind].components;
            assert_true(owner == kinds[kind].components || owner <= last_component + 3);
            last_component = owner < kinds[kind].components ? owner : last_component;
        }
        assert_int_equal(16 + untested, kinds[kind].untested_bits);
        assert_int_equal(last_component, kinds[kind].components - 1);
    }
}

static void test_m_key_is_neither_shown_to_the_untrusted_nor_guessed(void **state)
{
    Rig *rig = *state;
    Request request = listing(PORT, LID(2));

    rig_set_port_info(rig_port(rig, 2), 0, 8, 77);
    rig_publish(rig);
    assert_int_equal(count(rig, request), 1);
    assert_int_equal(rig_field(rig, 0, 4, 8), 0);
    request.mask |= 1 << 3;
    request.data[11] = 77;
    assert_int_equal(count(rig, request), 0);
    request.sm_key = SA_KEY;
    assert_int_equal(count(rig, request), 1);
    assert_int_equal(rig_field(rig, 0, 4, 8), 77);
    assert_int_equal(count(rig, listing(MANAGER, 0)), 2);
    assert_int_equal(rig_field(rig, 0, 12, 8), 0);
    assert_answer(rig, listing(PKEYS, 0), INVALID);
}

static void test_capabilities_match_bitwise_only_with_the_modifier(void **state)
{
    Rig *rig = *state;
    Request request = {1, GET_TABLE, PORT, .mask = 1 << 7};

    rig_set_port_info(rig_port(rig, 2), 20, 4, 1 << 19 | 2);
    rig_publish(rig);
    put_be(request.data + 24, 4, 1 << 19);
    assert_int_equal(count(rig, request), 0);
    request.modifier = 1U << 31;
    assert_int_equal(count(rig, request), 1);
}

static void test_ndr_link_has_its_rate_and_looks_like_qdr_to_old_software(void **state)
{
    Rig *rig = *state;
    Request request = listing(PORT, LID(1));

    rig_set_port_info(rig_port(rig, 1), 20, 4, CAPABILITY_EXTENDED_SPEEDS);
    rig_set_port_info(rig_port(rig, 1), 35, 1, 0x10);
    rig_set_port_info(rig_port(rig, 1), 62, 1, 0x80);
    rig_publish(rig);
    assert_answer(rig, path_request(1, 1), 0);
    assert_int_equal(rig_field(rig, 0, 55, 1), 0x80 | 21);
    assert_int_equal(count(rig, request), 1);
    assert_int_equal(rig_field(rig, 0, 39, 1) >> 4, 4);
    request.mask |= 1 << 2;
    request.data[3] = 0x80;
    assert_int_equal(count(rig, request), 1);
    assert_int_equal(rig_field(rig, 0, 39, 1) >> 4, 1);
}

static void test_nothing_tells_of_a_host_outside_the_requesters_partitions(void **state)
{
    static const uint16_t attributes[] = {NODE, PORT, LINK, GUIDS, PKEYS, MANAGER};
    static const unsigned fewer[] = {1, 2, 2, 2, 2, 1};
    Rig *rig = *state;
    unsigned before[G_N_ELEMENTS(attributes)];

    port_set_pkeys(rig_port(rig, 5)->peer, (uint16_t[]){0xffff}, 1);
    for (unsigned round = 0; round < 2; round++) {
        rig_publish(rig);
        for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
            unsigned found = count(rig, (Request){1, GET_TABLE, attributes[i], .sm_key = SA_KEY});

            if (round)
                assert_int_equal(found, before[i] - fewer[i]);
            before[i] = found;
        }
        port_set_pkeys(rig_port(rig, 1), (uint16_t[]){0x7fff}, 1);
        port_set_pkeys(rig_port(rig, 5), (uint16_t[]){0x7fff}, 1);
    }
}

static void test_links_are_found_from_either_end(void **state)
{
    Rig *rig = *state;
    Request request = listing(LINK, LID(SWITCH_A));

    assert_int_equal(count(rig, listing(LINK, 0)), 16);
    assert_int_equal(count(rig, request), 5);
    put_be(request.data + 4, 2, LID(SWITCH_B));
    request.mask = 8;
    assert_int_equal(count(rig, request), 5);
    request.mask = 1 | 4 | 8;
    request.data[3] = 8;
    assert_int_equal(count(rig, request), 1);
    assert_int_equal(rig_field(rig, 0, 0, 6), (uint64_t)LID(SWITCH_A) << 32 | 0x08080000U | LID(SWITCH_B));
}

static void test_tables_are_those_that_are_committed(void **state)
{
    Rig *rig = *state;
    DbBatch *batch = db_batch_new(rig->view);
    uint8_t rows[MFT_BLOCK_MLIDS * 2] = {[2] = 0x06, 0x01}, common[8] = {0x01}, special[8] = {0x22},
                                   weights[64] = {1, 9};

    assert_int_equal(count(rig, listing(SL_TO_VL, 0)) + count(rig, listing(ARBITRATION, 0)), 0);
    db_put(batch, DB_KEY(DB_MFT_BLOCK, GUID(SWITCH_A), 1), rows, sizeof rows);
    db_put(batch, DB_KEY(DB_QOS_TABLE, GUID(SWITCH_A), 0x17, 2, DB_QOS_EVERY_INPUT), common, sizeof common);
    db_put(batch, DB_KEY(DB_QOS_TABLE, GUID(SWITCH_A), 0x17, 2, 3), special, sizeof special);
    db_put(batch, DB_KEY(DB_QOS_TABLE, GUID(2), 0x17, 1, DB_QOS_EVERY_INPUT), common, sizeof common);
    db_put(batch, DB_KEY(DB_QOS_TABLE, GUID(2), 0x18, 1, 3), weights, sizeof weights);
    rig_apply(rig, batch);
    assert_int_equal(count(rig, listing(LFT, LID(SWITCH_A))), 1);
    assert_int_equal(rig_field(rig, 0, 8 + LID(3), 1), 3);
    assert_int_equal(count(rig, listing(MFT, LID(SWITCH_A))), 2);
    assert_int_equal(rig_field(rig, 1, 10, 2), 0x0106);
    assert_int_equal(count(rig, listing(SL_TO_VL, LID(SWITCH_A))), 9);
    assert_int_equal(rig_field(rig, 3, 2, 7), 0x03020000000022);
    assert_int_equal(rig_field(rig, 4, 2, 7), 0x04020000000001);
    assert_int_equal(count(rig, listing(SL_TO_VL, LID(2))), 1);
    assert_int_equal(count(rig, listing(ARBITRATION, 0)), 1);
    assert_int_equal(rig_field(rig, 0, 2, 8), 0x0103000000000109);
    assert_answer(rig, ((Request){1, GET, ARBITRATION, 7, .data = {0, LID(2), 1, 3}}), 0);
    assert_answer(rig, ((Request){1, GET, ARBITRATION, 7, .data = {0, LID(2), 2, 3}}), NO_RECORDS);
    assert_answer(rig, ((Request){1, GET, SL_TO_VL, 7, .data = {0, LID(SWITCH_A), 3, 2}}), 0);
    assert_int_equal(rig_field(rig, 0, 2, 7), 0x03020000000022);
    assert_answer(rig, ((Request){1, GET, SL_TO_VL, 7, .data = {0, LID(SWITCH_A), 2, 3}}), NO_RECORDS);

    put_be(rig_port(rig, SWITCH_A)->node->sw->answer.bytes + 6, 2, 3 * LFT_BLOCK_LIDS - 1); /* LinearFDBTop */
    rig_publish(rig);
    assert_int_equal(count(rig, listing(LFT, LID(SWITCH_A))), 3);
    assert_answer(rig, ((Request){1, GET, LFT, 3, .data = {0, LID(SWITCH_A), 0, 1}}), 0);
    assert_int_equal(rig_field(rig, 0, 2, 2), 1);
    assert_answer(rig, ((Request){1, GET, LFT, 3, .data = {0, LID(SWITCH_A), 0, 3}}), NO_RECORDS);
    assert_answer(rig, ((Request){1, GET, LFT, 3, .data = {0, LID(SWITCH_A), 0xff, 0xff}}), NO_RECORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_node_is_found_by_any_lid_guid_or_description),
        RIG_TEST(test_each_component_of_the_mask_tests_its_own_bits),
        RIG_TEST(test_m_key_is_neither_shown_to_the_untrusted_nor_guessed),
        RIG_TEST(test_capabilities_match_bitwise_only_with_the_modifier),
        RIG_TEST(test_ndr_link_has_its_rate_and_looks_like_qdr_to_old_software),
        RIG_TEST(test_nothing_tells_of_a_host_outside_the_requesters_partitions),
        RIG_TEST(test_links_are_found_from_either_end),
        RIG_TEST(test_tables_are_those_that_are_committed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
