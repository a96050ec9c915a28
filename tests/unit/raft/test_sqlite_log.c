/* What only real files show of the log in SQLite. */
#include <sqlite3.h>
#include <sys/stat.h>

#include "raft/sqlite_log.h"
#include "unit/raft/rig.h"

static Storage *appended;
static raft_index next_index = 1;

static int append_one(unsigned event G_GNUC_UNUSED, void *user G_GNUC_UNUSED, void *statement G_GNUC_UNUSED,
                      void *text G_GNUC_UNUSED)
{
    const struct raft_entry entry = {1, RAFT_COMMAND, .buf = {"an entry", 8}};

    assert_true(appended->append(appended, next_index++, &entry, 1, NULL));
    return 0;
}

static int append_at_each_statement(sqlite3 *database)
{
    return sqlite3_trace_v2(database, SQLITE_TRACE_STMT, append_one, NULL);
}

static void test_commits_beside_a_check_are_not_taken_for_damage(void **state)
{
    const Rig *rig = *state;

    appended = sqlite_log_create(rig->path, NULL);
    sqlite3_auto_extension((void (*)(void))append_at_each_statement); /* Of the next connection, the check's. */
    bool is_sound = appended->check(appended, NULL);

    sqlite3_reset_auto_extension();
    appended->close(appended);
    assert_true(is_sound);
    assert_true(next_index > 2);
}

static void test_only_the_owner_can_read_the_files(void **state)
{
    const Rig *rig = *state;
    mode_t usual_mask = umask(0);
    Storage *storage = sqlite_log_create(rig->path, NULL);
    g_autoptr(GDir) files = g_dir_open(rig->path, 0, NULL);
    unsigned count = 0;

    umask(usual_mask);
    storage->close(storage);
    for (const char *name; (name = g_dir_read_name(files)); count++) {
        g_autofree char *path = g_build_filename(rig->path, name, NULL);
        struct stat status;

        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & ACCESSPERMS, 0600);
    }
    assert_int_equal(count, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_commits_beside_a_check_are_not_taken_for_damage),
        RIG_TEST(test_only_the_owner_can_read_the_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
