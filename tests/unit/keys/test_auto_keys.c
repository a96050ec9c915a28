/* m_key auto and sm_key auto. */
#include "rig.h"
#include "unit/faults.h"

#include "db/m_keys.h"

#define OPEN "Default=0x7fff: ALL=full;"
#define ISOLATING "Default=0x7fff: ALL=limited, SELF=full;"

enum { SHARED_KEY = 0x5ec4e7a1, LEASE_S = 60 };

static FabPort *port_at(const Rig *rig, unsigned index)
{
    return rig_port(rig, fab_node_name(fab_node_at(rig->fab, index)));
}

static void bring_up(Rig *rig, const char *partitions)
{
    rig->options.is_m_key_auto = true;
    rig_set_policy(rig, "%s", partitions);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
}

static void assert_each_has_its_own(const Rig *rig)
{
    KeySecret secret = db_key_secret_get(rig->view);

    assert_true(secret.exists);
    for (unsigned i = 0; i < fab_node_count(rig->fab); i++) {
        FabPortView port = fab_port_view(port_at(rig, i));

        assert_int_equal(port.mkey, key_secret_m_key(&secret, port.guid));
        assert_int_equal(port.mkey_level, 1);
        for (unsigned other = 0; other < i; other++)
            assert_int_not_equal(port.mkey, fab_port_view(port_at(rig, other)).mkey);
    }
    assert_int_equal(rig->report->end_ports, fab_node_count(rig->fab));
    assert_int_equal(rig->report->faults->len, 0);
}

static void assert_all_hold(const Rig *rig, uint64_t key)
{
    for (unsigned i = 0; i < fab_node_count(rig->fab); i++)
        assert_int_equal(fab_port_view(port_at(rig, i)).mkey, key);
}

static void test_ports_have_their_own_keys_for_as_long_as_the_policy_isolates(void **state)
{
    Rig *rig = *state;

    rig_use_shape(rig, "ft2 12"); /* More ports than are changed at once. */
    bring_up(rig, OPEN);
    assert_all_hold(rig, 0);
    rig_set_policy(rig, ISOLATING);
    rig_await_policy(rig);
    assert_each_has_its_own(rig);
    rig_set_policy(rig, OPEN);
    rig_await_policy(rig);
    assert_all_hold(rig, 0);
    assert_int_equal(fab_counters(rig->fab).mkey_violations, 0);
}

static void test_a_successor_finishes_a_change_from_or_to_a_shared_key(void **state)
{
    for (unsigned sets = 1; sets < 28; sets += 3) {
        assert_int_equal(rig_teardown(state), 0);
        rig_setup(state);
        Rig *rig = *state;
        FabricOptions derived = rig->options, shared = rig->options;

        derived.is_m_key_auto = true;
        shared.m_key = SHARED_KEY;
        shared.m_key_protection_level = derived.m_key_protection_level = 2;
        rig->options = shared;
        rig_set_policy(rig, ISOLATING);
        rig_start(rig, "sm1", SM_ADOPT);
        rig_await_policy(rig);
        for (unsigned turn = 0; turn < 2; turn++) {
            rig->options = turn ? shared : derived;
            rig_set_policy(rig, ISOLATING);
            rig_run_sets(rig, sets / 2 + 1);
            rig_start(rig, turn ? "sm1" : "sm2", sets % 2 ? SM_ADOPT : SM_CARRY_ON);
            rig_await_policy(rig);
            if (turn)
                assert_all_hold(rig, SHARED_KEY);
            else
                assert_each_has_its_own(rig);
        }
    }
}

typedef struct {
    const FabPort *port;
    uint64_t own_key;
    unsigned smps, foreign_keys;
} Listener;

static void overhear(void *user, const FabPort *port, uint64_t m_key)
{
    Listener *listener = user;

    listener->smps += port == listener->port;
    listener->foreign_keys += port == listener->port && m_key && m_key != listener->own_key;
}

static void test_a_host_is_sent_no_key_but_its_own(void **state)
{
    Rig *rig = *state;
    FabPort *stranger = rig_port(rig, "h3"), *other = rig_port(rig, "h2"), *others_cable = fab_port_peer(other);

    fab_unlink(stranger);
    bring_up(rig, ISOLATING);
    KeySecret secret = db_key_secret_get(rig->view);
    Listener listener = {stranger, key_secret_m_key(&secret, rig_guid(rig, "h3")), 0, 0};

    fab_overhear(rig->fab, overhear, &listener);
    fab_node_mute(fab_port_node(stranger), true); /* Silence makes a master try every key that it may. */
    assert_true(fab_relink(stranger));
    rig_run_ms(rig, 30000);
    fab_node_mute(fab_port_node(stranger), false);
    rig_run_ms(rig, 30000);
    assert_each_has_its_own(rig);
    fab_node_mute(fab_port_node(stranger), true);
    rig_run_ms(rig, 30000);
    fab_node_mute(fab_port_node(stranger), false);

    fab_unlink(stranger);
    fab_unlink(other);
    assert_true(fab_link(stranger, others_cable));
    sm_request_sweep(rig->sm); /* As the switch's trap would. */
    rig_run_ms(rig, 30000);
    fab_overhear(rig->fab, NULL, NULL);
    assert_int_equal(fab_port_view(stranger).state, FAB_ACTIVE);
    assert_true(listener.smps > 20);
    assert_int_equal(listener.foreign_keys, 0);
}

typedef struct {
    const Rig *rig;
    GHashTable *heard_us; /* By port. */
    int64_t longest_us;
} Gaps;

static void note_gap(void *user, const FabPort *port, uint64_t m_key)
{
    Gaps *gaps = user;
    int64_t now_us = fab_now(gaps->rig->fab), *heard_us = g_hash_table_lookup(gaps->heard_us, port);

    if (m_key != fab_port_view(port).mkey)
        return;
    gaps->longest_us = MAX(gaps->longest_us, heard_us ? now_us - *heard_us : 0);
    g_hash_table_insert(gaps->heard_us, (void *)port, g_memdup2(&now_us, sizeof now_us));
}

static void test_every_port_hears_its_key_well_within_the_lease(void **state)
{
    Rig *rig = *state;
    g_autoptr(GHashTable) heard_us = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Gaps gaps = {rig, heard_us, 0};

    rig_use_shape(rig, "ft2 16"); /* The audit alone takes longer than the lease to go round it. */
    fab_overhear(rig->fab, note_gap, &gaps);
    bring_up(rig, ISOLATING);
    rig_run_ms(rig, 3 * LEASE_S * 1000);
    for (unsigned i = 0; i < fab_node_count(rig->fab); i++)
        note_gap(&gaps, port_at(rig, i), fab_port_view(port_at(rig, i)).mkey);
    fab_overhear(rig->fab, NULL, NULL);
    assert_in_range(gaps.longest_us, 1, LEASE_S * FAB_SECOND / 2);
}

static void test_a_lost_database_locks_nobody_out_for_good(void **state)
{
    Rig *rig = *state;

    bring_up(rig, ISOLATING);
    uint64_t lost_key = fab_port_view(rig_port(rig, "h3")).mkey;

    rig_forget_all(rig);
    rig_set_policy(rig, ISOLATING);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_run_ms(rig, 10 * LEASE_S * 1000);
    assert_each_has_its_own(rig);
    assert_int_not_equal(fab_port_view(rig_port(rig, "h3")).mkey, lost_key);
}

static void test_the_sm_key_is_secret_only_once_every_port_is_guarded(void **state)
{
    Rig *rig = *state;

    rig->options.is_sm_key_auto = true;
    bring_up(rig, OPEN);
    rig_set_policy(rig, ISOLATING);
    rig_run_sets(rig, 5);
    rig_start(rig, "sm2", SM_FOLLOW);
    rig_run_ms(rig, 1);
    assert_int_equal(rig->report->derived_sm_key, 0);
    rig_start(rig, "sm1", SM_CARRY_ON);
    rig_await_policy(rig);
    uint64_t key = rig->report->derived_sm_key;

    assert_true(key > WELL_KNOWN_KEY);
    rig_start(rig, "sm2", SM_FOLLOW);
    rig_run_ms(rig, 1);
    assert_int_equal(rig->report->derived_sm_key, key);
}

static void test_an_isolating_policy_without_m_keys_is_told_with_its_remedy(void **state)
{
    Rig *rig = *state;

    rig_set_policy(rig, OPEN);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
    assert_int_equal(rig->report->faults->len, 0);
    rig_set_policy(rig, ISOLATING);
    rig_await_policy(rig);
    assert_int_equal(rig->report->faults->len, 1);
    assert_non_null(strstr(fault_in(rig->report, 0)->text, "run qsmctl policy set m_key auto"));
    rig->options.is_m_key_auto = true;
    rig_set_policy(rig, ISOLATING);
    rig_await_policy(rig);
    assert_each_has_its_own(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_ports_have_their_own_keys_for_as_long_as_the_policy_isolates),
        RIG_TEST(test_a_successor_finishes_a_change_from_or_to_a_shared_key),
        RIG_TEST(test_a_host_is_sent_no_key_but_its_own),
        RIG_TEST(test_every_port_hears_its_key_well_within_the_lease),
        RIG_TEST(test_a_lost_database_locks_nobody_out_for_good),
        RIG_TEST(test_the_sm_key_is_secret_only_once_every_port_is_guarded),
        RIG_TEST(test_an_isolating_policy_without_m_keys_is_told_with_its_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
