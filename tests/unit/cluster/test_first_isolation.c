/* A lone member trusts a policy that has never isolated, and no member keeps that trust once one may have. */
#include "story.h"

#include "cluster/state.h"
#include "db/policy.h"
#include "ha/trust.h"

enum { FULL_KEY = 0xffff, LIMITED_KEY = 0x7fff, TENANT_HOSTS = 6 };

#define OPEN_FILE "Default=0x7fff, ipoib : ALL=full ;\n"
#define ADD_TENANT "partition_add t0=0x10"

static bool has_trust(Sim *sim, const char *name)
{
    return disk_identity(sim_disk(sim, name)).has_trust;
}

static unsigned count_trusting(Sim *sim)
{
    unsigned count = 0;

    for (unsigned member = 0; member < sim->setup.members; member++)
        count += has_trust(sim, sim_name(sim, member));
    return count;
}

static const Role *role_of(Sim *sim, const char *name)
{
    return process_find(sim, name)->member->role;
}

static bool has_tenant(Sim *sim, const char *name)
{
    return db_get(role_committed_view(role_of(sim, name)), DB_KEY(DB_PARTITION, 0x10)) != NULL;
}

/* Returns the default key that a host gets after the whole site has lost power, and only that member has returned. */
static uint16_t key_from_lone_member(Sim *sim, const char *name)
{
    for (unsigned member = 0; member < sim->setup.members; member++)
        sim_kill(sim, sim_name(sim, member));
    fab_node_reboot(fab_port_node(sim_port(sim, "h1")), FAB_MS);
    fab_node_reboot(fab_port_node(sim_port(sim, "h2")), FAB_MS);
    sim_fabric_changed(sim);
    sim_start(sim, name);
    sim_await_master(sim, name, 8000);
    sim_run_ms(sim, 1000);
    return fab_port_view(sim_port(sim, "h1")).pkeys[0];
}

/* Runs in small steps. No folder may have the trust while any member's database has the tenant. */
static void watch_folders(Sim *sim, int ms)
{
    for (int step = 0; step < ms; step++) {
        sim_run_ms(sim, 1);
        for (unsigned member = 0; member < sim->setup.members; member++)
            if (sim_is_running(sim, sim_name(sim, member)) && has_tenant(sim, sim_name(sim, member)))
                assert_int_equal(count_trusting(sim), 0);
    }
}

static void assert_refused(Sim *sim, const char *asked, const char *line, const char *words)
{
    const Pb__Reply *reply = sim_command(sim, asked, line);

    assert_int_equal(reply->exit_status, 1);
    assert_says(reply->message, words);
    assert_false(has_tenant(sim, asked));
}

static void offer(Sim *sim, const char *name, const char *partitions)
{
    g_autoptr(GBytes) text = g_bytes_new_static(partitions, strlen(partitions));
    PolicyFiles files = {.texts[FILE_PARTITIONS] = text, .paths[FILE_PARTITIONS] = "partitions.conf"};

    member_offer_files(process_find(sim, name)->member, &files, false);
    sim_run_ms(sim, 100);
}

static void test_after_a_power_loss_any_lone_member_lets_hosts_talk(void **state)
{
    for (unsigned member = 0; member < 3; member++) {
        Sim *sim = story_begin(state, (SimSetup){.snapshot_entries = member == 1 ? 4 : 0});

        assert_int_equal(key_from_lone_member(sim, sim_name(sim, member)), FULL_KEY);
        assert_true(story_hosts_get_paths(sim, "h1", "h2"));
        assert_null(strstr(sim_command(sim, sim_name(sim, member), "status")->message, "trust-policy"));
        assert_int_equal(sim_count_logged(sim, "may be out of date"), 0);
        sim_start_all(sim);
        story_end(state);
    }
}

static void test_a_change_that_does_not_isolate_needs_only_a_quorum_and_keeps_the_trust(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    assert_reply(sim, "sm2", "partition_add storage=0x20 ALL_CAS=full --dry-run", 0);
    assert_reply(sim, "sm2", "partition_grant Default ALL_ROUTERS=limited", 0);
    assert_int_equal(count_trusting(sim), 3);
    assert_int_equal(key_from_lone_member(sim, "sm3"), FULL_KEY);
    sim_start_all(sim);
    story_end(state);
}

static void test_with_every_member_up_the_first_tenant_just_works_and_ends_the_trust_for_good(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.last_is_witness = true});
    int64_t began_ms = sim_now_ms(sim);

    assert_int_equal(count_trusting(sim), 3);
    sim_change_tenant(sim, "sm2", 0, TENANT_HOSTS);
    assert_int_equal(sim_await_tenants(sim), 0);
    assert_in_range(sim_now_ms(sim) - began_ms, 0, 30);
    assert_int_equal(count_trusting(sim), 0);

    assert_reply(sim, "sm1", "policy_rollback", 0);
    sim_run_ms(sim, 1000);
    assert_int_equal(count_trusting(sim), 0);
    sim_kill(sim, "sm3");
    assert_reply(sim, "sm1", "policy_rollback", 0);
    assert_int_equal(key_from_lone_member(sim, "sm2"), LIMITED_KEY);
    sim_start_all(sim);
    story_end(state);
}

static void test_every_way_to_isolate_is_refused_while_a_member_is_away(void **state)
{
    static const char *const lines[] = {
        ADD_TENANT,
        ADD_TENANT " --dry-run",
        ADD_TENANT " --without=sm2",
        ADD_TENANT " --prepared-round=1",
        "partition_add storage=0x20 ALL_CAS=limited",
        "partition_grant Default 0x1234=limited",
        "partition_grant Default ALL_CAS=limited",
    };
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    sim_run_ms(sim, 100);
    uint64_t digest = role_committed_view(role_of(sim, "sm1"))->digest;

    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_refused(sim, i % 2 ? "sm1" : "sm2", lines[i], "sm3 does not answer");
    sim_change_tenant(sim, "sm1", 0, TENANT_HOSTS);
    assert_int_equal(sim_await_tenants(sim), 1);
    assert_int_equal(role_committed_view(role_of(sim, "sm1"))->digest, digest);
    assert_int_equal(count_trusting(sim), 3);

    sim_start(sim, "sm3");
    sim_change_tenant(sim, "sm1", 0, TENANT_HOSTS);
    assert_int_equal(sim_await_tenants(sim), 0);
    story_end(state);
}

static void test_a_member_that_answers_but_cannot_store_it_is_named_and_the_others_trust_again(void **state)
{
    for (int is_hung = 0; is_hung < 2; is_hung++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        if (is_hung)
            sim_hang(sim, "sm3", "log", true);
        else
            disk_set_health(sim_disk(sim, "sm3"), DISK_BROKEN);
        assert_refused(sim, "sm2", ADD_TENANT, "sm3 cannot store it");
        sim_run_ms(sim, 100);
        assert_int_equal(count_trusting(sim), 3);

        disk_set_health(sim_disk(sim, "sm3"), DISK_WORKING);
        sim_hang(sim, "sm3", "log", false);
        sim_run_ms(sim, 10000);
        assert_reply(sim, "sm2", ADD_TENANT, 0);
        assert_int_equal(count_trusting(sim), 0);
        story_end(state);
    }
}

static void test_the_override_says_whom_to_wipe_and_the_others_give_up_the_trust(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    const Pb__Reply *reply = sim_command(sim, "sm2", ADD_TENANT " --without=sm3 --without=sm2");

    assert_int_equal(reply->exit_status, 0);
    assert_says(reply->message, "Wipe the data folder of sm3 before");
    assert_false(has_trust(sim, "sm1") || has_trust(sim, "sm2"));

    sim_start(sim, "sm3"); /* It was not wiped, but it meets the others. */
    sim_settle(sim);
    assert_int_equal(count_trusting(sim), 0);
    story_end(state);
}

static void test_whoever_dies_at_whatever_moment_no_trust_outlasts_the_first_tenant(void **state)
{
    unsigned refusals = 0, tenants = 0;

    for (unsigned victim = 0; victim < 3; victim += 2) {
        for (int after_ms = 0; after_ms < 40; after_ms += 2) {
            Sim *sim = story_begin(state, (SimSetup){0});
            const char *name = sim_name(sim, victim);

            for (unsigned member = 0; member < 3; member++)
                disk_set_sync_us(sim_disk(sim, sim_name(sim, member)), member == 2 ? 16000 : 4000);
            sim_change_tenant(sim, "sm2", 0, TENANT_HOSTS);
            watch_folders(sim, after_ms);
            sim_kill(sim, name);
            watch_folders(sim, 3000);
            sim_await_tenants(sim);

            bool isolates = has_tenant(sim, "sm2");

            tenants += isolates;
            refusals += !isolates;
            assert_int_equal(has_trust(sim, "sm2"), !isolates);
            if (isolates)
                assert_int_equal(key_from_lone_member(sim, name), LIMITED_KEY);
            sim_start_all(sim);
            watch_folders(sim, 500);
            story_end(state);
            assert_int_equal(count_trusting(sim), isolates ? 0 : 3);
        }
    }
    assert_true(refusals > 0 && tenants > 0);
}

static void test_a_member_that_applies_the_log_from_its_start_does_not_trust_on_the_way(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.snapshot_entries = 64});

    for (unsigned change = 0; !disk_snapshot(sim_disk(sim, "sm3")).index; change++) {
        sim_join(sim, change % 8, change / 8);
        sim_run_ms(sim, 20);
    }
    assert_reply(sim, "sm1", ADD_TENANT, 0);
    sim_isolate(sim, "sm3");
    sim_kill(sim, "sm3");
    sim_start(sim, "sm3"); /* Its snapshot is from before the tenant. */
    watch_folders(sim, 1000);
    assert_int_equal(role_isolation(role_of(sim, "sm3")).stage, ISOLATION_NEVER);
    assert_int_equal(key_from_lone_member(sim, "sm3"), LIMITED_KEY);
    sim_heal_ethernet(sim);
    sim_start_all(sim);
    story_end(state);
}

static void test_a_member_that_answered_but_never_logged_the_announcement_does_not_trust(void **state)
{
    unsigned unlogged = 0;

    for (uint32_t seed = 1; seed <= 8; seed++) {
        Sim *sim = story_begin(state, (SimSetup){.seed = seed});

        disk_set_health(sim_disk(sim, "sm3"), DISK_STALLED); /* Its appends wait, and its identity can be written. */
        assert_reply(sim, "sm1", ADD_TENANT, 0);
        sim_kill(sim, "sm3"); /* Some of its appends reach the disk, or none. */
        disk_set_health(sim_disk(sim, "sm3"), DISK_WORKING);
        assert_int_equal(key_from_lone_member(sim, "sm3"), LIMITED_KEY);

        g_autoptr(DbView) own = member_view(process_find(sim, "sm3")->member);

        unlogged += db_isolation_get(own).stage == ISOLATION_NEVER;
        sim_start_all(sim);
        story_end(state);
    }
    assert_true(unlogged > 0);
}

static void test_a_member_whose_log_is_lost_does_not_trust_its_own_files_instead(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    disk_damage_log(sim_disk(sim, "sm3"));
    assert_true(has_trust(sim, "sm3"));
    assert_int_equal(key_from_lone_member(sim, "sm3"), LIMITED_KEY);
    sim_start_all(sim);
    story_end(state);
}

static void test_a_newcomer_earns_the_trust_and_must_give_it_up_too(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 4, .founders = 3});

    assert_int_equal(sim_add_member(sim, "sm1", "sm4"), 0);
    assert_refused(sim, "sm1", ADD_TENANT, "sm4 does not answer");
    sim_start_newcomer(sim, "sm4");
    sim_settle(sim);
    assert_int_equal(count_trusting(sim), 4);
    assert_reply(sim, "sm1", ADD_TENANT, 0);
    assert_int_equal(count_trusting(sim), 0);
    story_end(state);
}

static void test_a_member_that_is_removed_gives_up_the_trust_or_is_remembered(void **state)
{
    for (int is_dead = 0; is_dead < 2; is_dead++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        if (is_dead)
            sim_kill(sim, "sm3");
        assert_reply(sim, "sm1", "member_remove sm3", 0);
        assert_reply(sim, "sm1", "member_removed sm3", 0);
        assert_int_equal(has_trust(sim, "sm3"), is_dead);
        assert_reply(sim, "sm1", "failover --to=sm2", 0);
        if (is_dead)
            assert_refused(sim, "sm1", ADD_TENANT, "sm3 was removed while it did not answer");
        assert_reply(sim, "sm1", is_dead ? ADD_TENANT " --without=sm3" : ADD_TENANT, 0);
        assert_int_equal(sim_count_logged(sim, "Wipe the data folder of sm3"), is_dead);
        story_end(state);
    }
}

static void test_a_reload_that_is_refused_says_so_and_is_adopted_when_the_member_returns(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    offer(sim, "sm2", OPEN_FILE);
    sim_kill(sim, "sm3");
    offer(sim, "sm2", OPEN_FILE "t0=0x10 : ;\n");
    sim_run_ms(sim, 5000);

    uint64_t writes = disk_writes(sim_disk(sim, "sm1"));

    sim_run_ms(sim, 30000);
    assert_int_equal(disk_writes(sim_disk(sim, "sm1")), writes);
    assert_false(has_tenant(sim, "sm1"));
    assert_int_equal(sim_count_logged(sim, "files not adopted yet"), 1);
    assert_int_equal(sim_count_logged(sim, "sm3 does not answer"), 1);
    assert_says(sim_command(sim, "sm1", "status")->json, "The files of sm2 differ");

    sim_start(sim, "sm3");
    watch_folders(sim, 2000);
    assert_true(has_tenant(sim, "sm1"));
    assert_null(strstr(sim_command(sim, "sm1", "status")->json, "differ from"));
    story_end(state);
}

static void test_a_later_reload_takes_the_place_of_one_that_waits(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    offer(sim, "sm2", OPEN_FILE);
    sim_kill(sim, "sm3");
    offer(sim, "sm2", OPEN_FILE "t0=0x10 : ;\n");
    sim_run_ms(sim, 5000);
    offer(sim, "sm2", OPEN_FILE);
    sim_run_ms(sim, 1000);
    assert_null(strstr(sim_command(sim, "sm1", "status")->json, "differ from"));
    sim_start(sim, "sm3");
    sim_run_ms(sim, 5000);
    assert_false(has_tenant(sim, "sm1"));
    assert_int_equal(count_trusting(sim), 3);
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_after_a_power_loss_any_lone_member_lets_hosts_talk),
        STORY(test_a_change_that_does_not_isolate_needs_only_a_quorum_and_keeps_the_trust),
        STORY(test_with_every_member_up_the_first_tenant_just_works_and_ends_the_trust_for_good),
        STORY(test_every_way_to_isolate_is_refused_while_a_member_is_away),
        STORY(test_a_member_that_answers_but_cannot_store_it_is_named_and_the_others_trust_again),
        STORY(test_the_override_says_whom_to_wipe_and_the_others_give_up_the_trust),
        STORY(test_whoever_dies_at_whatever_moment_no_trust_outlasts_the_first_tenant),
        STORY(test_a_member_that_applies_the_log_from_its_start_does_not_trust_on_the_way),
        STORY(test_a_member_that_answered_but_never_logged_the_announcement_does_not_trust),
        STORY(test_a_member_whose_log_is_lost_does_not_trust_its_own_files_instead),
        STORY(test_a_newcomer_earns_the_trust_and_must_give_it_up_too),
        STORY(test_a_member_that_is_removed_gives_up_the_trust_or_is_remembered),
        STORY(test_a_reload_that_is_refused_says_so_and_is_adopted_when_the_member_returns),
        STORY(test_a_later_reload_takes_the_place_of_one_that_waits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
