/* Copies of the database that differ. The linker puts two functions in place of the product's, so that a member's log
 * can seem to hold a wrong entry, and a member can seem to run 0.2.0. */
#include "story.h"

#include "base/message.h"
#include "cluster/state.h"
#include "db/machine.h"
#include "proto/log.pb-c.h"
#include "replica/soundness.h"

enum {
    NOTICE_MS = 6000,
    MEND_MS = 8000,
    STEP_MS = 10,
    POLL_MS = 200,
    UNKNOWN_KIND = 9998,
    LONGER_THAN_HOLD_DOWN_MS = 30000
};

static struct {
    Sim *sim;
    const char *name;         /* Whose log has a wrong entry, until it is discarded. */
    uint64_t id;              /* Of that log. */
    uint64_t epoch, sequence; /* Of the entry. */
    bool is_claim;            /* The wrong one is, so the state rejects all that follows. */
    const char *older;        /* Who neither watches its copy nor says anything of it. */
} planted;

static uint64_t log_id(Sim *sim, const char *name)
{
    return disk_identity(sim_disk(sim, name)).id;
}

static bool is_running_as(const char *name)
{
    return name && g_strcmp0(planted.sim->speaker, name) == 0;
}

static const DbView *copy_of(Sim *sim, const char *name)
{
    return journal_committed(process_find(sim, name)->member->journal);
}

/* Entries are also applied when a write ends, which is in no member's turn. */
static bool has_spoilt_log(const DbMachine *machine)
{
    return planted.name && sim_is_running(planted.sim, planted.name) &&
           (is_running_as(planted.name) || machine->view == copy_of(planted.sim, planted.name)) &&
           log_id(planted.sim, planted.name) == planted.id;
}

DbVerdict __real_db_machine_apply(DbMachine *machine, const uint8_t *data, size_t size);
bool __real_soundness_run(Watch *watch, int64_t now_ms, Consensus *consensus, const LogStatus *log,
                          const Cluster *cluster, DbView *view, bool is_master);

DbVerdict __wrap_db_machine_apply(DbMachine *machine, const uint8_t *data, size_t size)
{
    scoped_message Pb__Entry *entry = pb__entry__unpack(NULL, size, data);

    bool is_wrong = has_spoilt_log(machine) && entry->epoch == planted.epoch && entry->sequence == planted.sequence;
    DbVerdict verdict = __real_db_machine_apply(machine, data, size);

    if (verdict == DB_APPLIED && is_wrong) {
        g_autoptr(GBytes) value = g_bytes_new_static("stray", 5);

        db_view_set(machine->view, DB_KEY(UNKNOWN_KIND, 0), value);
        machine->view->epoch += planted.is_claim;
    }
    return verdict;
}

bool __wrap_soundness_run(Watch *watch, int64_t now_ms, Consensus *consensus, const LogStatus *log,
                          const Cluster *cluster, DbView *view, bool is_master)
{
    if (!is_running_as(planted.older))
        return __real_soundness_run(watch, now_ms, consensus, log, cluster, view, is_master);
    digests_note_own(&watch->digests, (DigestAt){log->applied_index, view->digest});
    return false;
}

static Sim *begin(void **state, SimSetup setup)
{
    memset(&planted, 0, sizeof planted);
    planted.sim = story_begin(state, setup);
    sim_join(planted.sim, 1, 0);
    sim_run_ms(planted.sim, 500);
    return planted.sim;
}

/* The member's log has a wrong entry in place of the next one, or of the last one, which shows at its next start. */
static void spoil_log(Sim *sim, const char *name, bool is_next)
{
    planted.name = name;
    planted.id = log_id(sim, name);
    planted.epoch = copy_of(sim, name)->epoch;
    planted.sequence = copy_of(sim, name)->sequence + is_next;
}

static void count_record(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                         void *count)
{
    ++*(unsigned *)count;
}

static bool are_identical(Sim *sim, const char *a, const char *b)
{
    unsigned differing = 0;

    db_compare_all(copy_of(sim, a), copy_of(sim, b), count_record, &differing);
    return !differing && copy_of(sim, a)->digest == copy_of(sim, b)->digest;
}

static void await_identical(Sim *sim, const char *a, const char *b)
{
    for (int waited_ms = 0; !are_identical(sim, a, b); waited_ms += STEP_MS) {
        assert_true(waited_ms < MEND_MS);
        sim_run_ms(sim, STEP_MS);
    }
}

static bool says(const Pb__Reply *reply, const char *text)
{
    return strstr(reply->message, text) || strstr(reply->json, text);
}

static void await_status(Sim *sim, const char *asked, const char *text)
{
    int64_t until_ms = sim_now_ms(sim) + NOTICE_MS;

    while (!says(sim_command(sim, asked, "status"), text)) {
        assert_true(sim_now_ms(sim) < until_ms && !sim_failure(sim));
        sim_run_ms(sim, POLL_MS);
    }
    assert_int_not_equal(sim_command(sim, asked, "status")->exit_status, 0);
}

static void assert_kept_from_role(Sim *sim, const char *name)
{
    uint64_t sets = sim_sets_sent(sim, name);

    for (int waited_ms = 0; waited_ms < LONGER_THAN_HOLD_DOWN_MS; waited_ms += STEP_MS) {
        assert_string_not_equal(sim_sm_state(sim, name), "MASTER");
        sim_run_ms(sim, STEP_MS);
    }
    assert_int_equal(sim_sets_sent(sim, name), sets);
}

static void restart_in_place(Sim *sim, const char *name)
{
    sim_begin_command(sim, name, "restart");
    for (int waited_ms = 0; sim_is_running(sim, name) && waited_ms < NOTICE_MS; waited_ms += STEP_MS)
        sim_run_ms(sim, STEP_MS);
    sim_start(sim, name);
}

static void end_with_all(void **state, Sim *sim)
{
    sim_start_all(sim);
    story_end(state);
    assert_true(are_identical(sim, "sm1", "sm2") && are_identical(sim, "sm1", "sm3"));
}

static void test_a_copy_that_memory_has_changed_is_mended_even_the_masters(void **state)
{
    for (unsigned each = 0; each < 3 * CORRUPTIONS; each++) {
        Sim *sim = begin(state, (SimSetup){0});
        const char *name = sim_name(sim, each % 3);

        sim_corrupt_replica(sim, name, each / 3);
        sim_join(sim, 2, 0);
        sim_run_ms(sim, each / 3 == CORRUPT_RECORD ? NOTICE_MS : 1000);
        assert_int_equal(sim_count_logged(sim, "database differs"), 1);
        assert_master(sim, each % 3 ? "sm1" : "sm2");
        end_with_all(state, sim);
    }
}

static void test_two_members_mend_what_memory_has_changed(void **state)
{
    for (unsigned each = 0; each < 4 * CORRUPTIONS; each++) {
        Sim *sim = begin(state, (SimSetup){0});
        Corruption how = each / 4;
        bool is_master = each & 1, is_busy = each & 2;

        sim_kill(sim, "sm3");
        sim_join(sim, 2, 0);
        sim_run_ms(sim, 500);
        sim_corrupt_replica(sim, is_master ? "sm1" : "sm2", how);
        if (is_busy)
            sim_join(sim, 3, 0);
        sim_run_ms(sim, STEP_MS);
        assert_false(are_identical(sim, "sm1", "sm2"));
        await_identical(sim, "sm1", "sm2");
        assert_master(sim, is_master ? "sm2" : "sm1");
        sim_settle(sim);
        assert_int_equal(sim_count_logged(sim, "log discarded"), 0);
        end_with_all(state, sim);
    }
}

/* No majority has had a digest since, so only each one's own log can tell. */
static void test_two_members_mend_an_entry_that_was_applied_wrongly(void **state)
{
    for (unsigned wrong = 0; wrong < 2; wrong++) {
        Sim *sim = begin(state, (SimSetup){0});

        sim_kill(sim, "sm3");
        spoil_log(sim, sim_name(sim, wrong), true);
        sim_join(sim, 2, 0);
        await_status(sim, "sm1", "sm2 has a database that differs");
        planted.name = NULL;
        await_identical(sim, "sm1", "sm2");
        sim_settle(sim);
        assert_master(sim, "sm1");
        end_with_all(state, sim);
    }
}

static void test_a_lone_member_mends_what_memory_has_changed(void **state)
{
    Sim *sim = begin(state, (SimSetup){.members = 1});

    sim_corrupt_replica(sim, "sm1", CORRUPT_RECORD);
    await_status(sim, "sm1", "sm1 has a database that is wrong");
    story_end(state);
    assert_reply(sim, "sm1", "status", 0);
}

static void test_a_changed_record_gets_into_no_snapshot(void **state)
{
    Sim *sim = begin(state, (SimSetup){.snapshot_entries = 4});

    sim_kill(sim, "sm3");
    sim_corrupt_replica(sim, "sm2", CORRUPT_RECORD);
    for (unsigned group = 1; group < SIM_GROUPS; group++) {
        sim_join(sim, 1, group);
        sim_run_ms(sim, 20);
    }
    sim_kill(sim, "sm2");
    sim_start(sim, "sm2");
    sim_run_ms(sim, 1000);
    assert_true(are_identical(sim, "sm1", "sm2"));
    end_with_all(state, sim);
}

static void test_a_wrong_log_keeps_its_member_from_the_role_across_restarts(void **state)
{
    Sim *sim = begin(state, (SimSetup){0});

    spoil_log(sim, "sm1", false);
    sim_kill(sim, "sm3");
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 8000);
    sim_start(sim, "sm1");
    await_status(sim, "sm1", "sm1 has a database that is wrong");
    await_status(sim, "sm2", "sm1 has a database that is wrong");
    assert_reply(sim, "sm2", "failover --to=sm1", 1);
    assert_kept_from_role(sim, "sm1");

    sim_kill(sim, "sm1");
    sim_kill(sim, "sm2");
    sim_start(sim, "sm1");
    sim_start(sim, "sm2");
    assert_kept_from_role(sim, "sm1");
    assert_master(sim, "sm2");
    end_with_all(state, sim);
    assert_int_equal(sim_count_logged(sim, "log discarded"), 1);
}

/* No member that runs has heard the digest that all three once had. */
static void test_after_a_restart_of_all_the_log_tells_which_of_two_is_wrong(void **state)
{
    for (unsigned each = 0; each < 4; each++) {
        Sim *sim = begin(state, (SimSetup){0});
        unsigned wrong = each & 1;

        spoil_log(sim, sim_name(sim, wrong), false);
        planted.is_claim = each & 2;
        sim_join(sim, 2, 0);
        sim_run_ms(sim, 100);
        for (unsigned member = 0; member < 3; member++)
            sim_kill(sim, sim_name(sim, member));
        sim_start(sim, "sm1");
        sim_start(sim, "sm2");
        assert_kept_from_role(sim, sim_name(sim, wrong));
        assert_master(sim, sim_name(sim, !wrong));
        end_with_all(state, sim);
    }
}

static void test_a_master_that_restarts_in_place_with_a_wrong_log_gives_way(void **state)
{
    Sim *sim = begin(state, (SimSetup){0});

    spoil_log(sim, "sm1", false);
    sim_kill(sim, "sm3");
    restart_in_place(sim, "sm1");
    assert_kept_from_role(sim, "sm1");
    assert_master(sim, "sm2");
    end_with_all(state, sim);
}

static void test_a_wrong_member_serves_if_no_other_can(void **state)
{
    Sim *sim = begin(state, (SimSetup){0});

    spoil_log(sim, "sm2", false);
    sim_kill(sim, "sm3");
    sim_kill(sim, "sm2");
    sim_start(sim, "sm2");
    await_status(sim, "sm2", "sm2 has a database that is wrong");
    sim_kill(sim, "sm1");
    sim_await_writer(sim, "sm2", 8000);
    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 15000);
    end_with_all(state, sim);
}

static Sim *begin_dispute(void **state)
{
    Sim *sim = begin(state, (SimSetup){0});

    assert_reply(sim, "sm1", "failover --to=sm2", 0);
    sim_settle(sim);
    sim_kill(sim, "sm3");
    sim_run_ms(sim, 1000);
    spoil_log(sim, "sm1", true);
    sim_join(sim, 2, 0);
    await_status(sim, "sm1", "nothing tells which is wrong; start the other members");
    await_status(sim, "sm2", "nothing tells which is wrong; start the other members");
    return sim;
}

static void test_where_nothing_tells_the_master_stays_until_a_third_decides(void **state)
{
    Sim *sim = begin_dispute(state);

    assert_reply(sim, "sm2", "drain sm2", 1);
    assert_kept_from_role(sim, "sm1");
    assert_reply(sim, "sm2", "failover --to=sm1", 1);
    assert_int_equal(sim_count_logged(sim, "applying the log again"), 2);

    restart_in_place(sim, "sm2");
    assert_kept_from_role(sim, "sm1");

    uint64_t writes = disk_writes(sim_disk(sim, "sm1")) + disk_writes(sim_disk(sim, "sm2"));

    sim_run_ms(sim, 10000);
    assert_int_equal(disk_writes(sim_disk(sim, "sm1")) + disk_writes(sim_disk(sim, "sm2")), writes);
    end_with_all(state, sim);
    assert_int_not_equal(log_id(sim, "sm1"), planted.id);
}

static void test_the_operator_can_decide_a_dispute(void **state)
{
    Sim *sim = begin_dispute(state);

    sim_kill(sim, "sm1");
    sim_run_ms(sim, 2000);
    assert_reply(sim, "sm2", "recover", 0);
    end_with_all(state, sim);
}

static void test_the_last_copy_counts_as_sound_once_all_have_it(void **state)
{
    Sim *sim = begin(state, (SimSetup){0});

    sim_kill(sim, "sm3");
    assert_reply(sim, "sm1", "pause", 0);
    sim_run_ms(sim, 500);
    spoil_log(sim, "sm2", false);
    sim_kill(sim, "sm2");
    sim_start(sim, "sm2");
    await_status(sim, "sm2", "sm2 has a database that is wrong");
    sim_kill(sim, "sm1");
    sim_await_writer(sim, "sm2", 8000);
    sim_run_ms(sim, 2000);
    assert_reply(sim, "sm2", "recover", 0);
    sim_kill(sim, "sm2");
    sim_start(sim, "sm2");
    await_status(sim, "sm2", "sm2 has a database that is wrong");
    sim_await_master(sim, "sm2", 8000);
    assert_reply(sim, "sm2", "member_remove sm1", 0);
    sim_run_ms(sim, 1000);
    assert_reply(sim, "sm2", "member_remove sm3", 0);
    story_end(state);
    assert_reply(sim, "sm2", "status", 0);
}

static void test_a_member_of_the_last_version_bears_witness_and_is_noticed(void **state)
{
    Sim *sim = begin(state, (SimSetup){0});

    planted.older = "sm2";
    sim_kill(sim, "sm3");
    sim_corrupt_replica(sim, "sm1", CORRUPT_RECORD_AND_DIGEST);
    sim_await_master(sim, "sm2", NOTICE_MS);
    await_identical(sim, "sm1", "sm2");
    sim_await_master(sim, "sm1", LONGER_THAN_HOLD_DOWN_MS);
    sim_corrupt_replica(sim, "sm2", CORRUPT_DIGEST);
    sim_join(sim, 2, 0);
    await_status(sim, "sm1", "sm2 has a database that differs");
    assert_kept_from_role(sim, "sm2");
    sim_kill(sim, "sm2");
    end_with_all(state, sim);
}

/* Copying the log again cannot cure this, so each does that once at most, and not at all if every member agrees. */
static void test_a_false_digest_in_the_log_is_overruled(void **state)
{
    for (unsigned absent = 0; absent < 2; absent++) {
        Sim *sim = begin(state, (SimSetup){.members = 5});
        Process *process = process_find(sim, "sm1");
        DigestAt false_one = {process_heartbeat(process)->applied_index, 1};
        g_autoptr(GBytes) entry = db_entry_with_agreed(NULL, false_one);

        planted.older = "sm2";
        consensus_propose(journal_consensus(process->member->journal), process_now_ms(process), entry);
        sim_run_ms(sim, POLL_MS);
        for (unsigned member = 0; member < 5; member++) /* Or they would remember a later one. */
            sim_kill(sim, sim_name(sim, member));
        for (unsigned member = 0; member < 5 - absent; member++)
            sim_start(sim, sim_name(sim, member));
        sim_run_ms(sim, LONGER_THAN_HOLD_DOWN_MS);
        assert_in_range(sim_count_logged(sim, "log discarded"), absent, 3 * absent);
        sim_settle(sim);
        end_with_all(state, sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_copy_that_memory_has_changed_is_mended_even_the_masters),
        STORY(test_two_members_mend_what_memory_has_changed),
        STORY(test_two_members_mend_an_entry_that_was_applied_wrongly),
        STORY(test_a_lone_member_mends_what_memory_has_changed),
        STORY(test_a_changed_record_gets_into_no_snapshot),
        STORY(test_a_wrong_log_keeps_its_member_from_the_role_across_restarts),
        STORY(test_after_a_restart_of_all_the_log_tells_which_of_two_is_wrong),
        STORY(test_a_master_that_restarts_in_place_with_a_wrong_log_gives_way),
        STORY(test_a_wrong_member_serves_if_no_other_can),
        STORY(test_where_nothing_tells_the_master_stays_until_a_third_decides),
        STORY(test_the_operator_can_decide_a_dispute),
        STORY(test_the_last_copy_counts_as_sound_once_all_have_it),
        STORY(test_a_false_digest_in_the_log_is_overruled),
        STORY(test_a_member_of_the_last_version_bears_witness_and_is_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
