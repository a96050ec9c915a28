#include "fabric/hosts.h"
#include "rig.h"
#include "unit/faults.h"

#include "mad/attributes.h"
#include "mad/qos_tables.h"

#define DEFAULT "Default=0x7fff: ALL=full;"

static void bring_up(Rig *rig)
{
    rig_set_policy(rig, DEFAULT);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
}

static void apply_options(Rig *rig)
{
    rig_set_policy(rig, DEFAULT);
    rig_await_policy(rig);
}

static unsigned count_qos_sets(const Rig *rig)
{
    return rig_count_sets(rig, UMAD_SM_ATTR_SLVL_TABLE) + rig_count_sets(rig, UMAD_SM_ATTR_VL_ARB_TABLE);
}

/* The last that went to a port of `node`. */
static SmpData last_port_info(const Rig *rig, const char *node, uint8_t number)
{
    for (unsigned i = rig->sets->len; i-- > 0;) {
        const SetRecord *set = &g_array_index(rig->sets, SetRecord, i);

        if (set->attribute == UMAD_SM_ATTR_PORT_INFO && fab_port_node(set->entry) == fab_node(rig->fab, node) &&
            (uint8_t)set->modifier == number)
            return set->data;
    }
    fail();
    return (SmpData){0};
}

static void test_qos_is_written_before_any_port_is_armed_and_never_at_a_takeover(void **state)
{
    Rig *rig = *state;
    bool is_armed = false;

    rig_limit(rig, "leaf1", "optimized_sl2vl=0");
    rig_limit(rig, "top0", "enhanced_port0=1");
    rig->options.qos = true;
    bring_up(rig);
    for (unsigned i = 0; i < rig->sets->len; i++) {
        const SetRecord *set = &g_array_index(rig->sets, SetRecord, i);

        is_armed |= set->attribute == UMAD_SM_ATTR_PORT_INFO && port_info_decode(&set->data, false).state == PORT_ARMED;
        assert_false(is_armed &&
                     (set->attribute == UMAD_SM_ATTR_SLVL_TABLE || set->attribute == UMAD_SM_ATTR_VL_ARB_TABLE));
    }
    assert_true(is_armed && count_qos_sets(rig) > 0);
    for (SmDuty duty = SM_CARRY_ON; duty <= SM_ADOPT; duty++) {
        rig_start(rig, "sm2", duty);
        rig_run_ms(rig, 5000);
        assert_true(rig->report->is_up);
        assert_int_equal(count_qos_sets(rig), 0);
    }
}

static void test_a_change_of_qos_writes_only_the_tables_that_differ(void **state)
{
    Rig *rig = *state;
    const DbKey *key = DB_KEY(DB_QOS_TABLE, fab_port_view(rig_port(rig, "h1")).node_guid, UMAD_SM_ATTR_SLVL_TABLE, 1,
                              DB_QOS_EVERY_INPUT);

    rig->options.qos = true;
    bring_up(rig);
    rig->options.qos_options[QOS_CA].sl2vl = (SlToVl){3, {1, 15, 9}};
    apply_options(rig);
    assert_int_equal(rig->sets->len, 8);
    assert_int_equal(rig_count_sets(rig, UMAD_SM_ATTR_SLVL_TABLE), 8);
    assert_int_equal(g_bytes_get_size(db_get(rig->view, key)), SL2VL_BYTES);
    assert_memory_equal(g_bytes_get_data(db_get(rig->view, key), NULL), ((uint8_t[SL2VL_BYTES]){0x1f, 0x10}),
                        SL2VL_BYTES);
    rig->options.qos = false;
    apply_options(rig);
    assert_int_equal(rig->sets->len, 0);
    assert_null(db_get(rig->view, key));
}

static void test_a_rebooted_switch_gets_its_qos_tables_back(void **state)
{
    Rig *rig = *state;

    rig->options.qos = true;
    bring_up(rig);
    uint64_t tables = fab_tables_digest(rig->fab);

    fab_node_reboot(fab_node(rig->fab, "leaf1"), FAB_MS);
    rig_run_ms(rig, 15000);
    assert_int_equal(fab_tables_digest(rig->fab), tables);
}

static void test_link_options_take_effect_while_running_and_then_settle(void **state)
{
    Rig *rig = *state;

    bring_up(rig);
    rig->options.vl_stall_count = 5;
    rig->options.leaf_vl_stall_count = 4;
    rig->options.overrun_errors_threshold = 3;
    rig->options.force_link_speed = 1;
    rig->options.force_link_width = 1;
    rig->options.force_link_speed_ext = NO_EXTENDED_SPEEDS;
    apply_options(rig);
    SmpData to_host = last_port_info(rig, "leaf1", 1), trunk = last_port_info(rig, "leaf1", 3);
    PortSettings settings = port_info_decode(&trunk, false).settings;

    assert_int_equal(port_info_decode(&to_host, false).settings.vl_stall_count, 4);
    assert_int_equal(settings.vl_stall_count, 5);
    assert_int_equal(settings.overrun_threshold, 3);
    rig->options.sweep_interval++;
    apply_options(rig);
    assert_int_equal(rig->sets->len, 0);
    fab_unlink(rig_port(rig, "h2"));
    assert_true(fab_relink(rig_port(rig, "h2")));
    rig_run_ms(rig, 15000);
    FabPortView view = fab_port_view(rig_port(rig, "h2"));

    assert_true(view.state == FAB_ACTIVE && view.speed == FAB_SDR && view.width == 1);
}

static void test_max_op_vls_waits_for_a_link_to_retrain_and_says_so(void **state)
{
    Rig *rig = *state;

    bring_up(rig);
    rig->options.max_op_vls = 2;
    apply_options(rig);
    assert_int_equal(rig->sets->len, 0);
    assert_non_null(strstr(fault_in(rig->report, 0)->text, "max_op_vls"));
    fab_unlink(rig_port(rig, "h2"));
    assert_true(fab_relink(rig_port(rig, "h2")));
    rig_run_ms(rig, 15000);
    assert_int_equal(fab_port_view(rig_port(rig, "h2")).vls, 2);
}

static void test_no_clients_rereg_is_obeyed_unless_the_sm_lid_changes(void **state)
{
    Rig *rig = *state;

    rig->options.no_clients_rereg = true;
    bring_up(rig);
    FabHost *host = fab_host_start(rig_port(rig, "h1"), &(FabHostOptions){0});

    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
    assert_int_equal(fab_host_view(host).reregisters, 0);
    rig_start(rig, "sm2", SM_CARRY_ON);
    rig_await_policy(rig);
    assert_int_equal(fab_host_view(host).sa_lid, fab_port_view(rig_port(rig, "sm2")).lid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_qos_is_written_before_any_port_is_armed_and_never_at_a_takeover),
        RIG_TEST(test_a_change_of_qos_writes_only_the_tables_that_differ),
        RIG_TEST(test_a_rebooted_switch_gets_its_qos_tables_back),
        RIG_TEST(test_link_options_take_effect_while_running_and_then_settle),
        RIG_TEST(test_max_op_vls_waits_for_a_link_to_retrain_and_says_so),
        RIG_TEST(test_no_clients_rereg_is_obeyed_unless_the_sm_lid_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
