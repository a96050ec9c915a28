#include "raft/seal.h"
#include "unit/raft/rig.h"

static void assert_refused(const Rig *rig, Cluster cluster, const char *words)
{
    GError *error = NULL;

    assert_null(log_folder_open(rig->members[0].path, &cluster, &error));
    assert_error_says(&error, words);
}

static void await_stop(Rig *rig, unsigned member, const char *words)
{
    AWAIT(&rig->loop, rig->members[member].status.role == LOG_STOPPED);
    assert_non_null(strstr(rig->members[member].status.problem, words));
}

static const char *find_file(const Rig *rig, const char *pattern)
{
    return rig_find_file(rig, 0, pattern);
}

static void write_lone_log(Rig *rig, bool in_segments)
{
    rig->count = 1;
    rig_start_all(rig);
    rig_convert(rig, in_segments);
    for (int i = 0; i < 3; i++)
        rig_commit(rig, 0, 1000);
    if (rig->snapshot_entries)
        AWAIT(&rig->loop, *find_file(rig, "raft/snapshot-*[0-9]"));
    rig_stop_all(rig);
}

static void test_locked_or_foreign_folder_is_refused_and_a_stale_list_is_outranked(void **state)
{
    Rig *rig = *state;
    Cluster lone = {.members = {{.name = "sm0"}}, .count = 1}, stale = loopback_cluster(2, 0);

    rig_start_all(rig);
    assert_refused(rig, loopback_cluster(3, 0), "locked by another qsmd");
    rig_stop_all(rig);
    assert_refused(rig, loopback_cluster(3, 1), "belongs to member sm0");
    assert_refused(rig, lone, "give --cluster and --key-file");

    LogFolder *folder = log_folder_open(rig->members[0].path, &stale, NULL);

    assert_int_equal(cluster_find(log_folder_cluster(folder), "sm2"), 2);
    log_folder_free(folder);
}

static void test_newer_damaged_or_missing_identity_is_refused(void **state)
{
    Rig *rig = *state;

    write_lone_log(rig, false);
    const char *identity = find_file(rig, "identity");
    GBytes *data = g_bytes_new("later", 5), *sealed = seal(&(SealFormat){"QSM-DATA", 4}, data);
    g_file_set_contents(identity, g_bytes_get_data(sealed, NULL), (gssize)g_bytes_get_size(sealed), NULL);
    g_bytes_unref(sealed);
    g_bytes_unref(data);
    assert_refused(rig, loopback_cluster(1, 0), "has format 4");
    assert_int_equal(truncate(identity, 36), 0);
    assert_refused(rig, loopback_cluster(1, 0), "damaged");
    unlink(identity);
    assert_refused(rig, loopback_cluster(1, 0), "no identity file");
}

static void test_folder_of_a_cluster_with_the_same_names_stops_only_its_member(void **state)
{
    Rig *rig = *state;
    char old_path[PATH_MAX];

    rig_start_all(rig);
    rig_stop_all(rig);
    g_snprintf(old_path, sizeof old_path, "%s/old", rig->path);
    assert_int_equal(rename(rig->members[0].path, old_path), 0);
    remove_tree(rig->members[1].path);
    remove_tree(rig->members[2].path);
    rig_start_all(rig);
    rig_stop(rig, 0);
    remove_tree(rig->members[0].path);
    assert_int_equal(rename(old_path, rig->members[0].path), 0);
    rig_start(rig, 0);
    await_stop(rig, 0, "another cluster");
    rig_settle(rig);
    rig_commit(rig, 1, 10);
}

static bool fail_to_save(LogStore *store G_GNUC_UNUSED, const LogIdentity *identity G_GNUC_UNUSED, GError **error)
{
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_IO, "the power failed");
    return false;
}

static void test_founder_that_stopped_halfway_through_forming_finishes_later(void **state)
{
    Rig *rig = *state;

    for (unsigned i = 0; i < RIG_MEMBERS; i++)
        rig_start(rig, i);
    rig->members[0].store->save_identity = fail_to_save;
    await_stop(rig, 0, "the power failed");
    rig_stop(rig, 0);
    rig_start(rig, 0);
    rig_settle(rig);
    rig_commit(rig, 0, 10);
}

static void test_damaged_snapshot_stops_the_log(void **state)
{
    Rig *rig = *state;

    rig->snapshot_entries = 4;
    write_lone_log(rig, true);
    assert_int_equal(truncate(find_file(rig, "raft/snapshot-*[0-9]"), 500), 0);
    rig_start(rig, 0);
    await_stop(rig, 0, "snapshot is damaged");
    assert_int_equal(rig->members[0].state->len, 0);
}

static void test_open_segment_that_is_cut_short_stops_the_log(void **state)
{
    Rig *rig = *state;
    char open_path[PATH_MAX];

    write_lone_log(rig, true);
    g_snprintf(open_path, sizeof open_path, "%s/raft/open-1", rig->members[0].path);
    assert_int_equal(rename(find_file(rig, "raft/0*"), open_path), 0);
    rig_start_all(rig); /* Whole, it is what a crash while closing it leaves. */
    assert_int_equal(rig->members[0].state->len, 3000);
    rig_stop_all(rig);

    assert_int_equal(rename(find_file(rig, "raft/0*"), open_path), 0);
    assert_int_equal(truncate(open_path, 1500), 0);
    rig_start(rig, 0);
    await_stop(rig, 0, "cut short");
}

static void test_damaged_logs_are_moved_aside_and_only_the_last_is_kept(void **state)
{
    static const char *const patterns[] = {"raft/log.db-wal", "raft/snapshot-*[0-9]", "raft/0*", "raft/metadata1"};
    Rig *rig = *state;
    RigMember *member = &rig->members[0];
    char kept[PATH_MAX], label[PATH_MAX];

    rig->snapshot_entries = 4;
    rig_start_all(rig);
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        uint64_t id = member->store->load_identity(member->store).id;

        rig_convert(rig, i > 0);
        while (i > 0 && !*find_file(rig, "raft/snapshot-*[0-9]"))
            rig_commit(rig, 0, 1000);
        rig_commit(rig, 0, 1000);
        rig_stop(rig, 0);
        assert_true(g_file_set_contents(find_file(rig, patterns[i]), "thirty-two bytes of sheer damage", -1, NULL));
        g_snprintf(label, sizeof label, "%s/raft/label-%zu", member->path, i);
        assert_true(g_file_set_contents(label, "", 0, NULL));
        rig_start(rig, 0);
        AWAIT(&rig->loop, member->store->load_identity(member->store).id != id && member->status.role == LOG_FOLLOWER);
        rig_commit(rig, 0, 10);
        g_snprintf(kept, sizeof kept, "raft.discarded/label-%zu", i);
        assert_true(*find_file(rig, kept));
        assert_int_equal(*find_file(rig, "raft.discarded/label-0") != 0, i == 0);
    }
}

static void test_recovery_outlasts_a_restart_and_old_folders_rejoin(void **state)
{
    Rig *rig = *state;
    RigMember *member = &rig->members[0];

    rig_start_all(rig);
    rig_commit(rig, 0, 100);
    rig_stop(rig, 1);
    rig_stop(rig, 2);
    AWAIT(&rig->loop, consensus_recover(member->consensus, clock_now_ms(), NULL));
    rig_wake(member);
    rig_commit(rig, 0, 10);
    rig_stop(rig, 0);
    for (unsigned i = 0; i < RIG_MEMBERS; i++)
        rig_start(rig, i);
    AWAIT(&rig->loop, rig->members[1].state->len == 110 && rig->members[2].state->len == 110);
    rig_commit(rig, 1, 10);
    rig_stop(rig, 0);
    rig_commit(rig, 1, 10);
}

static void test_mark_of_a_second_crash_is_read_from_the_folder(void **state)
{
    Rig *rig = *state;

    rig->count = 1;
    rig_start_all(rig);
    rig_commit(rig, 0, 10);
    rig_commit(rig, 0, 20);
    uint64_t index = rig->members[0].status.applied_index;
    rig->members[0].store->save_mark(rig->members[0].store, &(LogMark){index, index});
    rig_stop(rig, 0);
    rig_start(rig, 0);
    await_stop(rig, 0, "crashed twice");
    assert_int_equal(rig->members[0].state->len, 10);
}

static void test_folder_that_vanishes_is_noticed_and_the_rest_go_on(void **state)
{
    Rig *rig = *state;

    rig->check_ms = 100;
    rig_start_all(rig);
    unsigned leader = rig_settle(rig), broken = (leader + 1) % RIG_MEMBERS;
    remove_tree(rig->members[broken].path);
    await_stop(rig, broken, "check the disk");
    rig_commit(rig, leader, 10);
}

static void test_checks_beside_commits_snapshots_and_checkpoints_find_no_damage(void **state)
{
    Rig *rig = *state;

    rig->count = 1;
    rig->check_ms = 1;
    rig->snapshot_entries = 50;
    rig_start_all(rig);
    for (int i = 0; i < 200; i++) {
        rig_commit(rig, 0, 40000);
        assert_string_equal(rig->members[0].status.problem, "");
    }
    assert_in_range(rig->members[0].captures, 1, 4); /* Damage would bring on another. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_locked_or_foreign_folder_is_refused_and_a_stale_list_is_outranked),
        RIG_TEST(test_newer_damaged_or_missing_identity_is_refused),
        RIG_TEST(test_folder_of_a_cluster_with_the_same_names_stops_only_its_member),
        RIG_TEST(test_founder_that_stopped_halfway_through_forming_finishes_later),
        RIG_TEST(test_damaged_snapshot_stops_the_log),
        RIG_TEST(test_open_segment_that_is_cut_short_stops_the_log),
        RIG_TEST(test_damaged_logs_are_moved_aside_and_only_the_last_is_kept),
        RIG_TEST(test_recovery_outlasts_a_restart_and_old_folders_rejoin),
        RIG_TEST(test_mark_of_a_second_crash_is_read_from_the_folder),
        RIG_TEST(test_folder_that_vanishes_is_noticed_and_the_rest_go_on),
        RIG_TEST(test_checks_beside_commits_snapshots_and_checkpoints_find_no_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
