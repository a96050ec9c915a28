/* Hosts are told of whatever the SA forgets or changes. Each story ends with the checks of what they believe. */
#include "quirks.h"

enum { PROMPT_MS = 100 }; /* A host that only retried by itself would take seconds. */

static FabHostView host_view(Sim *sim, const char *name)
{
    return fab_host_view(fab_port_host(sim_port(sim, name)));
}

static uint64_t bit_of(Sim *sim, const char *name)
{
    return UINT64_C(1) << story_host(sim, name);
}

static Sim *begin(void **state, const char *flags)
{
    Sim *sim = story_new(state, (SimSetup){.flags = flags});

    fab_hosts_start(sim_fabric(sim), &(FabHostOptions){.has_children = true, .has_ipv6 = true});
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_settle(sim);
    return sim;
}

static void apply(Sim *sim, unsigned number, SimPartition partition)
{
    sim_change_partition(sim, sim_master(sim), number, &partition);
    assert_int_equal(sim_await_tenants(sim), 0);
}

static void add_tenant(Sim *sim, unsigned tenant, uint64_t hosts, bool wants_index0)
{
    SimPartition partition = sim_partition(sim, tenant);

    partition.hosts = hosts;
    partition.has_ipoib = true;
    partition.wants_index0 = wants_index0;
    apply(sim, tenant, partition);
}

static void assert_settles_promptly(Sim *sim)
{
    assert_in_range(sim_settle(sim), 0, 2 * PROMPT_MS);
    assert_null(sim_failure(sim));
}

/* h2 and h3 are on a leaf with no member. */
static void set_uplinks(Sim *sim, void (*act)(Sim *sim, FabPort *port))
{
    FabNode *leaf = fab_port_node(fab_port_peer(sim_port(sim, "h2")));

    act(sim, fab_port(leaf, 3));
    act(sim, fab_port(leaf, 4));
}

static void test_hosts_of_a_leaf_that_was_cut_off_rejoin_when_it_returns(void **state)
{
    Sim *sim = begin(state, NULL);
    uint64_t told = host_view(sim, "h2").reregisters, bystander = host_view(sim, "h5").reregisters;

    set_uplinks(sim, story_pull);
    sim_run_ms(sim, 500);
    set_uplinks(sim, story_replug);
    assert_settles_promptly(sim);
    assert_int_equal(host_view(sim, "h2").reregisters, told + 1);
    assert_int_equal(host_view(sim, "h2").timeouts, 0);
    assert_int_equal(host_view(sim, "h5").reregisters, bystander);
    story_end(state);
}

/* The successor has the same LID, so no change of the SM's LID tells the hosts by the way. */
static void test_a_returning_leaf_is_told_wherever_its_master_dies(void **state)
{
    for (uint64_t sets = 1;; sets++) {
        Sim *sim = story_begin(state, (SimSetup){.members = 1, .no_clients_rereg = true});

        set_uplinks(sim, story_pull);
        sim_run_ms(sim, 500);
        set_uplinks(sim, story_replug);
        bool is_midway = sim_run_sets(sim, sets, PROMPT_MS);

        sim_kill(sim, "sm1");
        sim_start(sim, "sm1");
        story_end(state);
        if (!is_midway)
            break;
    }
}

/* One ClientReregister shows that the groups changed in one commit. h3 is in the default partition only. */
static void change_and_see_who_is_told(Sim *sim, unsigned number, SimPartition partition)
{
    uint64_t member = host_view(sim, "h2").reregisters, other = host_view(sim, "h3").reregisters;

    apply(sim, number, partition);
    assert_settles_promptly(sim);
    assert_int_equal(host_view(sim, "h2").reregisters, member + 1);
    assert_int_equal(host_view(sim, "h3").reregisters, other + (number == SIM_DEFAULT));
}

static void test_each_parameter_of_a_partition_reaches_all_its_ipoib_groups(void **state)
{
    Sim *sim = begin(state, "--qos");

    add_tenant(sim, 0, bit_of(sim, "h2") | bit_of(sim, "h5"), false);
    sim_settle(sim);
    for (unsigned number = 0; number < SIM_PARTITIONS; number += SIM_DEFAULT) {
        SimPartition partition = sim_partition(sim, number);

        partition.mtu = 5;
        change_and_see_who_is_told(sim, number, partition);
        partition.rate = 7;
        change_and_see_who_is_told(sim, number, partition);
        partition.sl = 1;
        change_and_see_who_is_told(sim, number, partition);
        partition.qkey = 0x1234;
        change_and_see_who_is_told(sim, number, partition);
        partition.traffic_class = 1;
        change_and_see_who_is_told(sim, number, partition);
        partition.flow_label = 1;
        change_and_see_who_is_told(sim, number, partition);
    }
    story_end(state);
}

static void test_hosts_hear_at_once_that_the_broadcast_group_ends_and_returns(void **state)
{
    Sim *sim = begin(state, NULL);
    SimPartition with = sim_partition(sim, SIM_DEFAULT), without = with;

    without.has_ipoib = false;
    apply(sim, SIM_DEFAULT, without);
    assert_settles_promptly(sim);
    assert_false(host_view(sim, "h2").has_carrier);
    sim_run_ms(sim, 20000);
    apply(sim, SIM_DEFAULT, with);
    assert_settles_promptly(sim);
    story_end(state);
}

static void test_a_change_of_groups_is_told_though_the_master_dies_first(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 1, .no_clients_rereg = true});
    SimPartition partition = sim_partition(sim, SIM_DEFAULT);

    partition.mtu = 5;
    sim_hang(sim, "sm1", "SA", true);
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &partition);
    sim_run_ms(sim, PROMPT_MS);
    sim_hang(sim, "sm1", "sweep", true);
    sim_hang(sim, "sm1", "SA", false);
    sim_run_ms(sim, PROMPT_MS);
    sim_kill(sim, "sm1");
    sim_start(sim, "sm1");
    story_end(state);
}

static void test_a_change_of_groups_returns_only_when_its_hosts_are_told(void **state)
{
    Sim *sim = begin(state, NULL);
    SimPartition partition = sim_partition(sim, SIM_DEFAULT);
    uint64_t told = host_view(sim, "h2").reregisters;

    partition.mtu = 5;
    sim_hang(sim, "sm1", "SA", true);
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &partition);
    sim_run_ms(sim, 1000);
    sim_hang(sim, "sm1", "sweep", true);
    sim_hang(sim, "sm1", "SA", false);
    sim_run_ms(sim, 1000);
    assert_int_equal(sim_count_logged(sim, "replies 0"), 0);
    sim_hang(sim, "sm1", "sweep", false);
    assert_int_equal(sim_await_tenants(sim), 0);
    assert_int_equal(host_view(sim, "h2").reregisters, told + 1);
    story_end(state);
}

static void test_a_mute_host_that_loses_a_key_and_regains_it_unseen_is_told(void **state)
{
    Sim *sim = begin(state, NULL);
    uint64_t others = bit_of(sim, "h5");

    add_tenant(sim, 0, bit_of(sim, "h2") | others, false);
    sim_settle(sim);
    fab_node_mute(fab_port_node(sim_port(sim, "h2")), true);
    sim_change_tenant(sim, "sm1", 0, others);
    sim_await_tenants(sim);
    sim_change_tenant(sim, "sm1", 0, bit_of(sim, "h2") | others);
    sim_await_tenants(sim);
    fab_node_mute(fab_port_node(sim_port(sim, "h2")), false);
    story_end(state);
}

static void test_a_link_that_bounces_unseen_by_the_sa_holds_up_no_later_change(void **state)
{
    Sim *sim = begin(state, NULL);

    add_tenant(sim, 0, bit_of(sim, "h2"), false);
    sim_settle(sim);
    SimPartition tenant = sim_partition(sim, 0);

    tenant.mtu = 5;
    apply(sim, 0, tenant);
    sim_hang(sim, "sm1", "SA", true);
    story_pull(sim, sim_port(sim, "h2"));
    sim_run_ms(sim, 30);
    story_replug(sim, sim_port(sim, "h2"));
    sim_run_ms(sim, 300);
    sim_hang(sim, "sm1", "SA", false);
    add_tenant(sim, 1, bit_of(sim, "h3"), false);
    story_end(state);
}

static void test_a_host_that_changes_its_own_lid_gets_it_back_and_disturbs_nobody(void **state)
{
    Sim *sim = begin(state, NULL);
    uint16_t lid = fab_port_view(sim_port(sim, "h2")).lid;
    uint64_t told = host_view(sim, "h5").reregisters;

    fab_port_set_lid(sim_port(sim, "h2"), 40, 0);
    sim_run_ms(sim, 30000);
    assert_int_equal(fab_port_view(sim_port(sim, "h2")).lid, lid);
    assert_int_equal(host_view(sim, "h5").reregisters, told);
    story_end(state);
}

static void test_no_clients_rereg_hides_no_join_that_died_with_its_master(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.no_clients_rereg = true});

    sim_kill(sim, "sm2");
    sim_kill(sim, "sm3");
    sim_run_ms(sim, 3000);
    sim_join(sim, story_host(sim, "h2"), 1);
    sim_run_ms(sim, 5000);
    assert_true(sim_is_acknowledged(sim, story_host(sim, "h2"), 1));
    sim_kill(sim, "sm1");
    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 10000);
    sim_start_all(sim);
    story_end(state);
}

static void test_a_tenant_whose_broadcast_group_cannot_be_made_is_not_reported_done(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    SimPartition tenant = sim_partition(sim, 0);

    quirks_set(sim, "top0", "mft_cap=1");
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    tenant.hosts = bit_of(sim, "h2");
    tenant.has_ipoib = true;
    sim_change_partition(sim, "sm1", 0, &tenant);
    assert_int_equal(sim_await_tenants(sim), 4);
    ((Story *)*state)->has_ended = true;
}

static void test_tenants_come_and_go_without_disturbing_their_hosts(void **state)
{
    Sim *sim = begin(state, NULL);
    uint64_t told = fab_counters(sim_fabric(sim)).reregisters;

    add_tenant(sim, 0, bit_of(sim, "h2") | bit_of(sim, "h5"), false);
    assert_settles_promptly(sim);
    add_tenant(sim, 0, bit_of(sim, "h3") | bit_of(sim, "h5"), false);
    assert_settles_promptly(sim);
    add_tenant(sim, 0, 0, false);
    story_end(state);
    assert_int_equal(fab_counters(sim_fabric(sim)).reregisters, told);
}

/* sm2 alone has missed that h2's leaf was cut off, so it finds h2's joins in its own copy and commits none. */
static void test_a_join_that_is_lost_when_a_holdover_ends_is_told(void **state)
{
    Sim *sim = begin(state, NULL);

    sim_kill(sim, "sm2");
    set_uplinks(sim, story_pull);
    sim_run_ms(sim, 500);
    sim_kill(sim, "sm1");
    sim_kill(sim, "sm3");
    set_uplinks(sim, story_replug);
    sim_start(sim, "sm2");
    sim_await_master(sim, "sm2", 10000);
    sim_run_ms(sim, 3000);
    assert_reply(sim, "sm2", "status", 1);
    sim_start(sim, "sm3");
    story_end(state);
}

static void test_a_host_that_leaves_its_indx0_tenant_has_the_default_key_there_again(void **state)
{
    Sim *sim = begin(state, NULL);
    uint64_t lent = bit_of(sim, "h2") | bit_of(sim, "sm1");

    add_tenant(sim, 0, lent | bit_of(sim, "h5"), true);
    assert_settles_promptly(sim);
    add_tenant(sim, 0, bit_of(sim, "h5"), true);
    assert_int_equal(fab_port_view(sim_port(sim, "h2")).pkeys[0], 0xffff);
    assert_settles_promptly(sim);
    add_tenant(sim, 0, bit_of(sim, "h5"), false);
    assert_int_equal(fab_port_view(sim_port(sim, "h5")).pkeys[0], 0xffff);
    story_end(state);
}

/* In this order the keys stand otherwise than a new table would have them. */
static void add_tenants_out_of_order(Sim *sim)
{
    add_tenant(sim, 2, UINT8_MAX, false);
    add_tenant(sim, 1, bit_of(sim, "h2") | bit_of(sim, "h5"), true);
    add_tenant(sim, 0, UINT8_MAX, false);
    sim_settle(sim);
}

static void test_a_host_that_was_away_gets_its_keys_at_their_indexes(void **state)
{
    Sim *sim = begin(state, NULL);

    add_tenants_out_of_order(sim);
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    sim_switch_off(sim, fab_port_node(sim_port(sim, "h2")));
    sim_run_ms(sim, 60000);
    assert_reply(sim, "sm1", "failover", 0);
    sim_switch_on(sim, fab_port_node(sim_port(sim, "h2")));
    story_end(state);
    assert_int_equal(sim_key_index(sim, story_host(sim, "h2"), 2), 1);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
}

static void test_keys_return_to_their_indexes_whichever_member_returns_first(void **state)
{
    for (unsigned first = 0; first < 3; first++) {
        Sim *sim = begin(state, NULL);
        Fab *fab = sim_fabric(sim);

        add_tenants_out_of_order(sim);
        for (unsigned member = 0; member < 3; member++)
            sim_power_off(sim, sim_name(sim, member));
        for (unsigned i = 0; i < fab_node_count(fab); i++) {
            if (!g_str_has_prefix(fab_node_name(fab_node_at(fab, i)), "sm")) {
                sim_switch_off(sim, fab_node_at(fab, i));
                sim_switch_on(sim, fab_node_at(fab, i));
            }
        }
        sim_start(sim, sim_name(sim, first));
        sim_await_master(sim, sim_name(sim, first), 10000);
        /* While its tenant's key is withheld, its main interface must not come up in another partition. */
        assert_int_equal(fab_port_view(sim_port(sim, "h2")).pkeys[0], 0);
        sim_start_all(sim);
        story_end(state);
        assert_int_equal(sim_key_index(sim, story_host(sim, "h3"), 0), 2);
    }
}

/* The log never hears of sm2's Sets. sm1's own port has lost its LID, so sm1 cannot point the others at it.
 * Were they left to the audit, any Set before it would change their SM's LID with no word to the host. */
static void test_a_master_that_returns_reads_the_ports_that_its_stand_in_had_taken(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *host = sim_port(sim, "h1");
    uint16_t lid = fab_port_view(host).sm_lid;

    sim_power_off(sim, "sm1");
    sim_await_writer(sim, "sm2", 5000);
    while (fab_port_view(host).sm_lid == lid)
        assert_true(sim_run_sets(sim, 1, 100));
    sim_hang(sim, "sm2", "sweep", true);
    sim_start(sim, "sm1");
    sim_run_ms(sim, 1000); /* It hears that sm2 has the fabric, and so will trust its replica. */
    sim_begin_command(sim, "sm1", "failover --to=sm1");
    sim_await_master(sim, "sm1", 20000);
    assert_int_equal(fab_port_view(host).sm_lid, lid);
    sim_hang(sim, "sm2", "sweep", false);
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_hosts_of_a_leaf_that_was_cut_off_rejoin_when_it_returns),
        STORY(test_a_returning_leaf_is_told_wherever_its_master_dies),
        STORY(test_each_parameter_of_a_partition_reaches_all_its_ipoib_groups),
        STORY(test_hosts_hear_at_once_that_the_broadcast_group_ends_and_returns),
        STORY(test_a_change_of_groups_is_told_though_the_master_dies_first),
        STORY(test_a_change_of_groups_returns_only_when_its_hosts_are_told),
        STORY(test_a_mute_host_that_loses_a_key_and_regains_it_unseen_is_told),
        STORY(test_a_link_that_bounces_unseen_by_the_sa_holds_up_no_later_change),
        STORY(test_a_host_that_changes_its_own_lid_gets_it_back_and_disturbs_nobody),
        STORY(test_no_clients_rereg_hides_no_join_that_died_with_its_master),
        STORY(test_a_tenant_whose_broadcast_group_cannot_be_made_is_not_reported_done),
        STORY(test_tenants_come_and_go_without_disturbing_their_hosts),
        STORY(test_a_master_that_returns_reads_the_ports_that_its_stand_in_had_taken),
        STORY(test_a_join_that_is_lost_when_a_holdover_ends_is_told),
        STORY(test_a_host_that_leaves_its_indx0_tenant_has_the_default_key_there_again),
        STORY(test_a_host_that_was_away_gets_its_keys_at_their_indexes),
        STORY(test_keys_return_to_their_indexes_whichever_member_returns_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
