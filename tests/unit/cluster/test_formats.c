/* Which format a cluster has. The linker puts two functions in place of the product's, so that a member can seem older.
 */
#include "story.h"

#include "base/message.h"
#include "cluster/state.h"
#include "cluster/stranger.h"
#include "db/history.h"
#include "db/machine.h"
#include "ha/restart.h"

enum { LAST_FOUNDER = 2 };

typedef enum { IS_CURRENT, IS_UNHEARD, IS_OLDER, WAS_HEARD_OLDER } Founder;

static Founder last_founder;
static unsigned newest_entry_format;

void __real_role_receive_heartbeat(Role *role, unsigned member, GBytes *bytes);
GBytes *__real_db_entry_encode(unsigned format, uint64_t epoch, uint64_t sequence, bool has_more, GBytes *part);

void __wrap_role_receive_heartbeat(Role *role, unsigned member, GBytes *bytes)
{
    scoped_message Pb__Heartbeat *heartbeat = message_unpack(&pb__heartbeat__descriptor, bytes);

    if (member == LAST_FOUNDER && last_founder == IS_UNHEARD)
        return;
    if (member == LAST_FOUNDER && last_founder != IS_CURRENT)
        heartbeat->format = FORMAT_WITH_MEMBERS;
    g_autoptr(GBytes) told = message_pack(&heartbeat->base);

    __real_role_receive_heartbeat(role, member, told);
    if (member == LAST_FOUNDER && last_founder == WAS_HEARD_OLDER) { /* Which forgets the heartbeat. */
        role_link_changed(role, member, false);
        role_link_changed(role, member, true);
    }
}

GBytes *__wrap_db_entry_encode(unsigned format, uint64_t epoch, uint64_t sequence, bool has_more, GBytes *part)
{
    newest_entry_format = MAX(newest_entry_format, format);
    return __real_db_entry_encode(format, epoch, sequence, has_more, part);
}

static const Role *role_of(Sim *sim, const char *name)
{
    return process_find(sim, name)->member->role;
}

static Sim *found(void **state, Founder how)
{
    Sim *sim = story_new(state, (SimSetup){0});

    last_founder = how;
    newest_entry_format = 0;
    sim_start(sim, "sm1");
    sim_start(sim, "sm2");
    sim_await_master(sim, "sm1", 8000);
    sim_start(sim, "sm3");
    sim_run_ms(sim, 3000);
    assert_true(role_record(role_of(sim, "sm1"))->epoch > 0);
    return sim;
}

static void test_a_founder_that_has_not_been_heard_does_not_lower_the_format(void **state)
{
    Sim *sim = found(state, IS_UNHEARD);

    assert_int_equal(role_format(role_of(sim, "sm1")), CLUSTER_FORMAT);
    assert_int_equal(newest_entry_format, CLUSTER_FORMAT); /* Which an older build refuses to apply. */
    last_founder = IS_CURRENT;
    sim_settle(sim);
    assert_false(role_is_finalizing_due(role_of(sim, "sm1")));
    story_end(state);
}

static void test_an_older_founder_can_read_all_until_it_is_upgraded_and_the_cluster_finalized(void **state)
{
    for (Founder how = IS_OLDER; how <= WAS_HEARD_OLDER; how++) {
        Sim *sim = found(state, how);

        assert_int_equal(role_format(role_of(sim, "sm1")), FORMAT_WITH_MEMBERS);
        assert_false(role_is_finalizing_due(role_of(sim, "sm1")));
        last_founder = IS_CURRENT;
        sim_settle(sim);
        assert_true(role_is_finalizing_due(role_of(sim, "sm2")));
        assert_int_equal(newest_entry_format, 1);
        assert_int_equal(db_stored_format(role_committed_view(role_of(sim, "sm2"))), 1);

        assert_reply(sim, "sm2", "upgrade_finalize", 0);
        sim_join(sim, 1, 0);
        sim_settle(sim);
        assert_false(role_is_finalizing_due(role_of(sim, "sm2")));
        assert_int_equal(newest_entry_format, CLUSTER_FORMAT);
        assert_int_equal(db_stored_format(role_committed_view(role_of(sim, "sm2"))), CLUSTER_FORMAT);
        story_end(state);
    }
}

static unsigned count_trusting(Sim *sim)
{
    unsigned count = 0;

    for (unsigned member = 0; member < 3; member++)
        count += disk_identity(sim_disk(sim, sim_name(sim, member))).has_trust;
    return count;
}

static Sim *found_and_upgrade(void **state)
{
    Sim *sim = found(state, IS_OLDER);

    last_founder = IS_CURRENT;
    sim_settle(sim);
    return sim;
}

static void test_finalizing_lists_the_trust_and_a_dry_run_does_no_more(void **state)
{
    Sim *sim = found_and_upgrade(state);
    uint64_t digest = role_committed_view(role_of(sim, "sm1"))->digest, sets = sim_sets_sent(sim, NULL);

    assert_says(sim_command(sim, "sm2", "upgrade_preview")->json, "trusts the policy");
    assert_says(sim_command(sim, "sm1", "upgrade_finalize --dry-run")->message, "from format 2 to 3");
    sim_run_ms(sim, 1000);
    assert_int_equal(role_committed_view(role_of(sim, "sm1"))->digest, digest);
    assert_int_equal(count_trusting(sim), 0);

    disk_set_sync_us(sim_disk(sim, "sm3"), 100000);
    assert_says(sim_command(sim, "sm2", "upgrade_finalize")->json, "trusts the policy");
    assert_int_equal(count_trusting(sim), 3);
    assert_says(sim_command(sim, "sm2", "upgrade_preview")->json, "\"changes\":[]");
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    story_end(state);
}

static void note_record(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                        void *count)
{
    ++*(unsigned *)count;
}

static void test_what_format_2_left_wrong_on_hosts_is_listed_and_then_mended_by_finalizing(void **state)
{
    Sim *sim = found_and_upgrade(state);
    SimPartition tenant = sim_partition(sim, 0), all = sim_partition(sim, SIM_DEFAULT);
    unsigned new_records = 0;

    tenant.hosts = UINT64_C(1) << story_host(sim, "h2");
    tenant.wants_index0 = true;
    sim_change_partition(sim, "sm1", 0, &tenant);
    sim_await_tenants(sim);
    sim_change_tenant(sim, "sm1", 0, 0);
    sim_await_tenants(sim);
    all.mtu++;
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &all);
    sim_await_tenants(sim);
    sim_run_ms(sim, 1000);
    uint64_t sets = sim_sets_sent(sim, NULL);

    assert_reply(sim, "sm1", "restart", 0);
    sim_run_ms(sim, 100);
    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 3000);
    sim_run_ms(sim, 1000);
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    db_scan(role_committed_view(role_of(sim, "sm1")), DB_KEY(DB_LAPSE, 0), 0, note_record, &new_records);
    db_scan(role_committed_view(role_of(sim, "sm1")), DB_KEY(DB_PKEY_HOMES, 0), 0, note_record, &new_records);
    assert_int_equal(new_records, 0);

    const char *listed = sim_command(sim, "sm2", "upgrade_finalize")->json;

    assert_says(listed, "returns to index 0 on 1 port,");
    assert_says(listed, "1 IPoIB group takes");
    story_end(state);
}

static void assert_listed(Sim *sim, const char *line, bool is_listed)
{
    assert_int_equal(strstr(sim_command(sim, "sm2", "upgrade_finalize --dry-run")->json, line) != NULL, is_listed);
}

static void test_finalizing_lists_each_guard_against_strangers_that_the_policy_calls_for(void **state)
{
    static const char *const role = "no other subnet manager gets or keeps the role unless allowed_sm_guids lists it",
                             *const sa_key = "sa_key 1 is trusted only from the members' ports",
                             *const m_key = "each port gets an M_Key of its own",
                             *const reset = "an Active link to a device that is left out is reset";
    Sim *sim = found_and_upgrade(state);
    SimPartition all = sim_partition(sim, SIM_DEFAULT);

    assert_reply(sim, "sm1", "policy_set m_key auto", 0);
    assert_listed(sim, role, false);
    assert_listed(sim, sa_key, false);
    assert_listed(sim, m_key, false);
    assert_listed(sim, reset, false);
    all.limited = UINT64_C(1) << story_host(sim, "h2");
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &all);
    assert_int_equal(sim_await_tenants(sim), 0);
    assert_listed(sim, role, true);
    assert_listed(sim, sa_key, true);
    assert_listed(sim, m_key, true);
    assert_listed(sim, reset, true);
    assert_reply(sim, "sm1", "policy_set sa_key 0x1234", 0);
    assert_listed(sim, sa_key, false);
    assert_reply(sim, "sm1", "policy_set m_key 0", 0);
    assert_listed(sim, m_key, false);
    story_end(state);
}

static void test_ports_get_their_m_keys_and_strangers_are_barred_only_by_finalizing(void **state)
{
    Sim *sim = found_and_upgrade(state);

    assert_reply(sim, "sm1", "policy_set m_key auto", 0);
    sim_change_tenant(sim, "sm1", 0, 0x6);
    sim_await_tenants(sim);
    stranger_start(sim, &(Stranger){.priority = 3});
    sim_run_ms(sim, 1000);
    assert_int_equal(fab_port_view(sim_port(sim, "h2")).mkey, 0);
    assert_says(sim_command(sim, "sm2", "status")->json, "gets the role if it outranks the master");
    assert_false(db_ancestry_get(role_committed_view(role_of(sim, "sm1"))).has_key);

    assert_says(sim_command(sim, "sm2", "upgrade_finalize")->json, "each port gets an M_Key of its own");
    sim_run_ms(sim, 1000);
    assert_int_not_equal(fab_port_view(sim_port(sim, "h2")).mkey, 0);
    assert_says(sim_command(sim, "sm2", "status")->json, "is not allowed to take the role");
    assert_true(db_ancestry_get(role_committed_view(role_of(sim, "sm1"))).has_key);
    story_end(state);
}

static void test_a_policy_that_once_isolated_earns_no_trust(void **state)
{
    Sim *sim = found_and_upgrade(state);

    sim_kill(sim, "sm3"); /* Before format 3 no member trusts, so a quorum is enough. */
    assert_reply(sim, "sm1", "partition_add t0=0x10", 0);
    assert_reply(sim, "sm1", "policy_rollback", 0);
    sim_start(sim, "sm3");
    sim_settle(sim);
    assert_says(sim_command(sim, "sm2", "upgrade_finalize")->json, "\"changes\":[]");
    sim_run_ms(sim, 1000);
    assert_int_equal(count_trusting(sim), 0);
    story_end(state);
}

static void test_a_history_that_does_not_reach_the_first_policy_earns_no_trust(void **state)
{
    for (unsigned revisions = HISTORY_REVISIONS; revisions <= HISTORY_REVISIONS + 1; revisions++) {
        Sim *sim = found_and_upgrade(state);
        bool is_whole = revisions == HISTORY_REVISIONS;

        assert_reply(sim, "sm1", "partition_grant Default ALL_ROUTERS=limited", 0);
        while (db_policy_revision(role_committed_view(role_of(sim, "sm1"))) < revisions)
            assert_reply(sim, "sm1", "policy_rollback", 0);
        assert_says(sim_command(sim, "sm2", "upgrade_finalize")->json, is_whole ? "trusts" : "still withholds keys");
        assert_int_equal(count_trusting(sim), is_whole ? 3 : 0);
        story_end(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_founder_that_has_not_been_heard_does_not_lower_the_format),
        STORY(test_an_older_founder_can_read_all_until_it_is_upgraded_and_the_cluster_finalized),
        STORY(test_finalizing_lists_the_trust_and_a_dry_run_does_no_more),
        STORY(test_what_format_2_left_wrong_on_hosts_is_listed_and_then_mended_by_finalizing),
        STORY(test_finalizing_lists_each_guard_against_strangers_that_the_policy_calls_for),
        STORY(test_ports_get_their_m_keys_and_strangers_are_barred_only_by_finalizing),
        STORY(test_a_policy_that_once_isolated_earns_no_trust),
        STORY(test_a_history_that_does_not_reach_the_first_policy_earns_no_trust),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
