/* The byte offsets here are those of the InfiniBand specification, so they check the use of libibmad's tables. */
#include "unit/testing.h"

#include "mad/attributes.h"
#include "mad/sm_info.h"

static void test_a_port_set_asks_for_no_change_of_state_width_or_speed(void **state G_GNUC_UNUSED)
{
    SmpData answer;

    memset(&answer, 0xff, sizeof answer);
    PortSettings settings = {.lid = 0x1234, .sm_lid = 0x0567, .mtu = 4, .vls = 3, .enabled = {255, 15, 31}};
    SmpData set = port_info_encode(&answer, &settings, PORT_KEEP_STATE, false);
    PortSettings asked = port_settings_asked(&set, &settings);

    assert_memory_equal(set.bytes + 16, "\x12\x34\x05\x67", 4);
    assert_int_equal(set.bytes[29], 0);        /* LinkWidthEnabled */
    assert_int_equal(set.bytes[32] & 0x0f, 0); /* PortState */
    assert_int_equal(set.bytes[33], 0);        /* PortPhysicalState, LinkDownDefaultState */
    assert_int_equal(set.bytes[35] & 0x0f, 0); /* LinkSpeedEnabled */
    assert_int_equal(set.bytes[51] & 0x80, 0); /* ClientReregister */
    assert_int_equal(set.bytes[63] & 0x1f, 0); /* LinkSpeedExtEnabled */
    assert_true(port_settings_equal(&asked, &settings));
}

static void test_an_extended_speed_counts_only_with_the_capability(void **state G_GNUC_UNUSED)
{
    SmpData ndr = {.bytes = {[31] = 2, [35] = 0x40, [62] = 0x80}};

    assert_int_equal(port_info_decode(&ndr, true).rate_mbps, 400000);
    assert_int_equal(port_info_decode(&ndr, false).rate_mbps, 40000);
}

static void test_a_port_that_shows_lid_ffff_has_no_lid_and_no_manager(void **state G_GNUC_UNUSED)
{
    SmpData unconfigured = {.bytes = {[16] = 0xff, 0xff, 0xff, 0xff}};
    PortSettings settings = port_info_decode(&unconfigured, false).settings;

    assert_true(settings.lid == 0 && settings.sm_lid == 0);
}

static void test_a_switch_set_swallows_no_port_change(void **state G_GNUC_UNUSED)
{
    SmpData answer = {.bytes = {[11] = 0x04}};
    SwitchSettings settings = {.lft_top = 0x0102, .packet_life = 18};

    assert_true(switch_info_decode(&answer).has_port_change);
    assert_int_equal(switch_info_encode(&answer, &settings, false).bytes[11], 18 << 3);
    assert_int_equal(switch_info_encode(&answer, &settings, true).bytes[11], 18 << 3 | 0x04);
}

static void test_port_17_of_an_mft_row_is_bit_1_of_the_second_position(void **state G_GNUC_UNUSED)
{
    enum { ROW = 6 };
    uint8_t rows[MFT_BLOCK_MLIDS * ROW] = {[ROW + 2] = 0x02}, back[MFT_BLOCK_MLIDS * ROW] = {0};
    SmpData data = mft_encode(rows, mft_row_bytes(36), 1);

    assert_memory_equal(&data, (&(SmpData){.bytes = {[3] = 0x02}}), sizeof data);
    mft_decode(&data, mft_modifier(7, 1), back, ROW);
    assert_memory_equal(back, rows, sizeof rows);
}

static void test_a_note_is_read_only_whole_and_with_the_key(void **state G_GNUC_UNUSED)
{
    uint8_t key[SIGNING_KEY_BYTES] = {1}, other_key[SIGNING_KEY_BYTES] = {2};
    SmpData data = sm_info_encode(&(SmInfo){.guid = 7, .priority = 14, .state = SM_MASTER});
    LeaseMessage message;

    sm_info_add_lease_message(&data, &(LeaseMessage){.ballot = 9, .round = 3, .sender = 2, .is_request = true}, key);
    assert_int_equal(data.bytes[20], 0xe3);
    assert_false(sm_info_read_lease_message(&data, other_key, &message));
    assert_true(sm_info_read_lease_message(&data, key, &message));
    assert_true(message.ballot == 9 && message.round == 3 && message.sender == 2 && message.is_request &&
                !message.has_fabric);
    for (unsigned at = 0; at < 60; at++) {
        data.bytes[at] ^= 1;
        assert_false(sm_info_read_lease_message(&data, key, &message));
        data.bytes[at] ^= 1;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_port_set_asks_for_no_change_of_state_width_or_speed),
        cmocka_unit_test(test_an_extended_speed_counts_only_with_the_capability),
        cmocka_unit_test(test_a_port_that_shows_lid_ffff_has_no_lid_and_no_manager),
        cmocka_unit_test(test_a_switch_set_swallows_no_port_change),
        cmocka_unit_test(test_port_17_of_an_mft_row_is_bit_1_of_the_second_position),
        cmocka_unit_test(test_a_note_is_read_only_whole_and_with_the_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
