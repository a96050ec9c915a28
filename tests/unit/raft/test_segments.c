/* The log in libraft's own files, and its conversion, on real files. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "raft/segment_log.h"
#include "unit/raft/rig.h"
#include "world/files.h"

enum { ENTRY_BYTES = 1000 };

static void limit_file_size(rlim_t bytes)
{
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}), 0);
}

static void start_in_segments(Rig *rig, unsigned count)
{
    rig->count = count;
    rig_start_all(rig);
    rig_convert(rig, true);
}

static void test_write_that_fails_stops_the_log_until_the_disk_is_mended(void **state)
{
    Rig *rig = *state;
    RigMember *member = &rig->members[0];
    g_autoptr(GBytes) entry = g_bytes_new("lost", 4);

    start_in_segments(rig, 1);
    rig_commit(rig, 0, ENTRY_BYTES);
    limit_file_size(0);
    consensus_propose(member->consensus, clock_now_ms(), entry);
    rig_wake(member);
    AWAIT(&rig->loop, member->status.role == LOG_STOPPED);
    limit_file_size(RLIM_INFINITY);
    assert_non_null(strstr(member->status.problem, "cannot write the log"));
    rig_settle(rig);
    rig_commit(rig, 0, 10);
    assert_int_equal(member->state->len, ENTRY_BYTES + 10);
}

static Storage *open_segments(Rig *rig, LogContents *contents)
{
    LogStore *store = rig->members[0].store;
    Storage *storage = store->open_log(store, LOG_IN_SEGMENTS, OPEN_EXISTING, NULL);

    log_contents_clear(contents);
    assert_true(storage && storage->load(storage, contents, NULL));
    return storage;
}

static void open_folder(Rig *rig)
{
    RigMember *member = &rig->members[0];

    start_in_segments(rig, 1);
    rig_commit(rig, 0, ENTRY_BYTES);
    rig_commit(rig, 0, ENTRY_BYTES);
    rig_stop_all(rig);
    member->folder = log_folder_open(member->path, NULL, NULL);
    member->store = log_folder_store(member->folder, &rig->loop);
}

static _Atomic int changes_left;

static void fill_disk_for_one_call(void)
{
    int left = changes_left--;

    if (left == 0 || left == -1)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){left ? RLIM_INFINITY : 0, RLIM_INFINITY});
}

static void test_truncation_that_fails_is_never_followed_by_entries(void **state)
{
    Rig *rig = *state;
    g_auto(LogContents) contents = {0};
    unsigned failures = 0;

    open_folder(rig);
    for (uint64_t call = 0; changes_left <= 0; call++) {
        Storage *storage = open_segments(rig, &contents);
        unsigned count = MAX(log_contents_count(&contents), 3);
        uint64_t words[2] = {call, call};
        const struct raft_entry entry = {1, RAFT_COMMAND, .buf = {words, sizeof words}};

        changes_left = (int)call;
        files_before_real_change = fill_disk_for_one_call;
        bool is_stored = storage->append(storage, count, &entry, 1, NULL);

        files_before_real_change = NULL;
        limit_file_size(RLIM_INFINITY);
        storage->close(storage);
        failures += !is_stored;
        storage = open_segments(rig, &contents);
        storage->close(storage);
        assert_in_range(log_contents_count(&contents), count - !is_stored, count);
        if (is_stored)
            assert_memory_equal(log_contents_entry(&contents, count - 1)->buf.base, words, sizeof words);
    }
    log_folder_free(rig->members[0].folder);
    assert_true(failures > 0);
}

static void test_snapshot_that_finds_no_room_fails(void **state)
{
    Rig *rig = *state;
    g_auto(LogContents) contents = {0};

    open_folder(rig);
    Storage *storage = open_segments(rig, &contents);
    const struct raft_buffer *configuration = &log_contents_entry(&contents, 0)->buf;
    g_auto(StoredSnapshot)
        snapshot = {2, 1, 1, g_bytes_new(configuration->base, configuration->len), g_bytes_new("a state", 8)};

    limit_file_size(0);
    bool is_written = storage->write_snapshot(storage, &(SnapshotWrite){snapshot, .trailing = 1}, NULL);

    limit_file_size(RLIM_INFINITY);
    storage->close(storage);
    log_folder_free(rig->members[0].folder);
    assert_false(is_written);
}

static void append_numbers(Storage *storage, raft_index first, raft_index last)
{
    for (raft_index index = first; index <= last; index++)
        assert_true(storage->append(storage, index,
                                    &(struct raft_entry){1, RAFT_COMMAND, .buf = {&index, sizeof index}}, 1, NULL));
}

static void test_segment_that_a_kill_left_behind_a_snapshot_shifts_no_entry(void **state)
{
    Rig *rig = *state;
    g_auto(LogContents) contents = {0};
    g_autofree char *old_bytes = NULL;
    size_t size = 0;
    int status = 0;

    open_folder(rig);
    Storage *storage = open_segments(rig, &contents);
    const struct raft_buffer *configuration = &log_contents_entry(&contents, 0)->buf;
    raft_index index = log_contents_count(&contents) + 2;
    g_auto(StoredSnapshot)
        snapshot = {index, 1, 1, g_bytes_new(configuration->base, configuration->len), g_bytes_new("a state", 8)};
    g_autofree char *old_segment = g_strdup(rig_find_file(rig, 0, "raft/0*"));

    assert_true(g_file_get_contents(old_segment, &old_bytes, &size, NULL));
    assert_true(storage->write_snapshot(storage, &(SnapshotWrite){.snapshot = snapshot}, NULL));
    storage->close(storage);
    assert_true(g_file_set_contents(old_segment, old_bytes, (gssize)size, NULL));

    /* The new entries stay in an open segment, which has no indexes of its own, as after a second kill. */
    storage = open_segments(rig, &contents);
    append_numbers(storage, index + 1, index + 8);
    g_autofree char *copy = g_strconcat(rig->members[0].path, "/copy", NULL);
    g_autofree char *original = g_strconcat(rig->members[0].path, "/raft", NULL);

    assert_true(g_spawn_sync(NULL, (char *[]){"cp", "-r", original, copy, NULL}, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                             NULL, NULL, &status, NULL));
    storage->close(storage);
    storage = segment_log_open(copy);
    log_contents_clear(&contents);
    assert_true(storage->load(storage, &contents, NULL));
    storage->close(storage);
    log_folder_free(rig->members[0].folder);
    assert_int_equal(contents.first_index + log_contents_count(&contents), index + 9);
    for (unsigned i = 0; i < log_contents_count(&contents); i++)
        assert_int_equal(*(raft_index *)log_contents_entry(&contents, i)->buf.base, contents.first_index + i);
}

static void test_snapshot_that_is_damaged_at_a_conversion_is_written_anew(void **state)
{
    Rig *rig = *state;
    RigMember *member = &rig->members[0];

    rig->snapshot_entries = 8;
    start_in_segments(rig, 1);
    while (member->captures == 0)
        rig_commit(rig, 0, 100);
    rig_commit(rig, 0, 100);
    AWAIT(&rig->loop, *rig_find_file(rig, 0, "raft/snapshot-*[0-9]"));
    assert_int_equal(truncate(rig_find_file(rig, 0, "raft/snapshot-*[0-9]"), 50), 0);
    rig_convert(rig, false);
    AWAIT(&rig->loop, member->captures == 2);
}

static void test_leader_replaces_an_empty_snapshot_with_or_without_an_older_one(void **state)
{
    Rig *rig = *state;

    rig->snapshot_entries = 8;
    start_in_segments(rig, RIG_MEMBERS);
    unsigned leader = rig_settle(rig), away = (leader + 1) % RIG_MEMBERS;

    for (unsigned snapshots = 1; snapshots <= 3; snapshots += 2) {
        unsigned captures = rig->members[leader].captures + snapshots;

        rig_stop(rig, away);
        while (rig->members[leader].captures < captures)
            rig_commit(rig, leader, 100);
        rig_commit(rig, leader, 100);
        rig_commit(rig, leader, 100);
        AWAIT(&rig->loop, *rig_find_file(rig, leader, "raft/snapshot-*[0-9]"));
        assert_int_equal(truncate(rig_find_file(rig, leader, "raft/snapshot-*[0-9]"), 0), 0);
        rig_start(rig, away);
        leader = rig_settle(rig);
        away = (leader + 1) % RIG_MEMBERS;
    }
}

static void test_members_convert_while_they_commit(void **state)
{
    Rig *rig = *state;

    rig->snapshot_entries = 8;
    rig_start_all(rig);
    for (unsigned round = 0; round < 4; round++) {
        rig->may_downgrade = !rig->may_downgrade;
        for (int i = 0; i < 7; i++)
            rig_commit(rig, round % RIG_MEMBERS, ENTRY_BYTES);
        rig_convert(rig, rig->may_downgrade);
        rig_stop_all(rig);
        rig_start_all(rig);
        assert_int_equal(rig->members[0].state->len, (round + 1) * 7 * ENTRY_BYTES);
    }
}

static void die_at_a_call(void)
{
    if (changes_left-- == 0)
        (void)raise(SIGKILL);
}

/* False if the conversion had fewer calls than that. */
static bool convert_and_die(const Rig *rig, int call)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        Rig *own = NULL;

        rig_set_up((void **)&own);
        rmdir(own->path);
        own->count = 1;
        own->may_downgrade = rig->may_downgrade;
        own->members[0].path = rig->members[0].path;
        rig_start_all(own);
        changes_left = call;
        files_before_real_change = die_at_a_call;
        rig_convert(own, !own->may_downgrade);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status != 0;
}

static void test_kill_at_any_call_of_a_conversion_loses_nothing(void **state)
{
    Rig *rig = *state;
    g_autoptr(GByteArray) committed = g_byte_array_new();
    int points = 0;

    rig->count = 1;
    rig->snapshot_entries = 4;
    rig_start_all(rig);
    for (int i = 0; i < 5; i++)
        rig_commit(rig, 0, ENTRY_BYTES);
    g_byte_array_append(committed, rig->members[0].state->data, rig->members[0].state->len);
    rig->snapshot_entries = 0;
    for (int may_downgrade = 0; may_downgrade < 2; may_downgrade++) {
        for (int call = 0, has_died = true; has_died; call++, points++) {
            rig_convert(rig, may_downgrade);
            rig_stop_all(rig);
            has_died = convert_and_die(rig, call);
            rig_start_all(rig);
            assert_int_equal(rig->members[0].state->len, committed->len);
            assert_memory_equal(rig->members[0].state->data, committed->data, committed->len);
        }
    }
    print_message("%d points\n", points);
    assert_true(points > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_write_that_fails_stops_the_log_until_the_disk_is_mended),
        RIG_TEST(test_truncation_that_fails_is_never_followed_by_entries),
        RIG_TEST(test_snapshot_that_finds_no_room_fails),
        RIG_TEST(test_segment_that_a_kill_left_behind_a_snapshot_shifts_no_entry),
        RIG_TEST(test_snapshot_that_is_damaged_at_a_conversion_is_written_anew),
        RIG_TEST(test_leader_replaces_an_empty_snapshot_with_or_without_an_older_one),
        RIG_TEST(test_members_convert_while_they_commit),
        RIG_TEST(test_kill_at_any_call_of_a_conversion_loses_nothing),
    };

    (void)signal(SIGXFSZ, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
