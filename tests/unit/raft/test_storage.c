/* The store's own code, with a fault at each of its system calls and damage all over its files.
 * QSM_SEED is the first seed, and QSM_RUNS their number. */
#include <fcntl.h>

#include "unit/raft/ordeals.h"
#include "unit/raft/scribe.h"
#include "unit/testing.h"

enum { CHANGES = 14 };

typedef struct {
    uint32_t seed;
    bool has_large_snapshots;
    const char *ignored_syncs;
} Plan;

static void complain_unless(Scribe *scribe, bool is_true, const char *complaint)
{
    if (!is_true && !*scribe->complaint)
        g_strlcpy(scribe->complaint, complaint, sizeof scribe->complaint);
}

/* The next process finds the disk as the last left it, and then mended. What it loads, it may acknowledge. */
static void recover(Scribe *scribe, const Ordeal *ordeal)
{
    FileSystem *files = disk_files(scribe->disk);

    scribe_kill(scribe, ordeal->loses_power);
    if (ordeal->fault.kind == FAULT_FOR_GOOD) {
        scribe_open(scribe);
        scribe_check_salvage(scribe);
        scribe_kill(scribe, false);
    }
    files_set_fault(files, (FileFault){0});
    complain_unless(scribe, scribe_open(scribe), "it does not open again");
    if (agenda_random(scribe->agenda, 0, 1)) {
        scribe_kill(scribe, true);
        complain_unless(scribe, scribe_open(scribe), "it does not open after the next loss of power");
    }
}

/* Returns a complaint, or NULL. Without an ordeal it counts the calls. */
static char *undergo(Plan plan, const Ordeal *ordeal, uint64_t *call)
{
    Scribe *scribe = scribe_new(plan.seed, (uint32_t)*call * ORDEALS + (ordeal ? (uint32_t)(ordeal - ordeals) : 0));
    FileSystem *files = disk_files(scribe->disk);

    scribe->has_large_snapshots = plan.has_large_snapshots;
    files_ignore_syncs(files, plan.ignored_syncs);
    if (ordeal)
        ordeal_begin(ordeal, files, *call);
    for (int i = 0; i <= CHANGES && !*scribe->complaint; i++)
        if (!(i ? scribe_change(scribe) : scribe_open(scribe)) || files_is_killed(files))
            recover(scribe, ordeal ? ordeal : ordeals);
    if (!ordeal)
        *call = files_calls(files);
    if (!*scribe->complaint)
        recover(scribe, &(Ordeal){.loses_power = true});
    char *complaint = *scribe->complaint ? g_strdup(scribe->complaint) : NULL;

    scribe_free(scribe);
    return complaint;
}

/* A stall means nothing to one blocking call. test_raft_faults has it. */
static char *try_each_call(Plan plan, uint64_t stride, uint64_t *points)
{
    uint64_t calls = 0;
    g_autofree char *complaint = undergo(plan, NULL, &calls);

    for (uint64_t call = plan.seed % stride; call < calls && !complaint; call += stride) {
        for (const Ordeal *ordeal = ordeals; ordeal->fault.kind != FAULT_STALL; ordeal++, ++*points) {
            if ((complaint = undergo(plan, ordeal, &call)))
                return g_strdup_printf("QSM_SEED=%u, %s at call %" G_GUINT64_FORMAT ": %s", plan.seed, ordeal->name,
                                       call, complaint);
        }
    }
    return g_steal_pointer(&complaint);
}

static void try_seeds(Plan plan, uint32_t runs, uint64_t stride)
{
    uint64_t points = 0;

    for (; runs > 0; runs--, plan.seed++) {
        g_autofree char *complaint = try_each_call(plan, stride, &points);

        if (complaint)
            fail_msg("%s", complaint);
    }
    print_message("%" G_GUINT64_FORMAT " points\n", points);
}

static void test_all_that_was_acknowledged_outlasts_a_fault_at_each_call(void **state G_GNUC_UNUSED)
{
    try_seeds((Plan){.seed = test_seed()}, ordeal_runs(2), 1);
}

static void test_a_snapshot_in_pieces_counts_whole_or_not_at_all(void **state G_GNUC_UNUSED)
{
    try_seeds((Plan){test_seed(), .has_large_snapshots = true}, ordeal_runs(2), 401);
}

static void test_a_sync_that_is_left_out_is_noticed(void **state G_GNUC_UNUSED)
{
    static const char *const endings[] = {"log.db-wal", "log.db", "/raft", "/data", "/.."};

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *complaint = NULL;
        uint64_t points = 0;

        for (uint32_t seed = 1; seed < 5 && !complaint; seed++)
            complaint = try_each_call((Plan){seed, .ignored_syncs = endings[i]}, 1, &points);
        if (!complaint)
            fail_msg("nothing needs the syncs of %s", endings[i]);
    }
}

typedef enum { FLIP, BLANK, CUT, REMOVE, HARMS } Harm;

static void inflict(Scribe *scribe, const char *name, Harm harm, size_t offset)
{
    FileSystem *files = disk_files(scribe->disk);
    GByteArray *bytes = files_contents(files, name);
    g_autofree char *path = g_build_filename(files_path(files), name, NULL);
    int fd = open(path, O_RDWR);

    if (harm == FLIP)
        bytes->data[offset] ^= (uint8_t)agenda_random(scribe->agenda, 1, 255);
    else if (harm == BLANK)
        memset(bytes->data + offset, 0, MIN(512, bytes->len - offset));
    else
        assert_int_equal(harm == CUT ? ftruncate(fd, (off_t)offset) : unlink(path), 0);
    close(fd);
}

/* False if the file is shorter than that. */
static bool try_harm(uint32_t seed, const char *name, Harm harm, size_t offset, unsigned *noticed)
{
    Scribe *scribe = scribe_new(seed, (uint32_t)offset);

    assert_true(scribe_open(scribe));
    for (int i = 0; i < CHANGES; i++)
        assert_true(scribe_change(scribe));
    bool is_inside = offset < files_contents(disk_files(scribe->disk), name)->len;

    if (is_inside) {
        inflict(scribe, name, harm, offset);
        bool looks_sound = scribe->storage->check(scribe->storage, NULL) && disk_identity(scribe->disk).id;

        scribe_kill(scribe, false);
        bool opens = scribe_open(scribe);

        *noticed += !opens;
        complain_unless(scribe, opens || !looks_sound, "the check in the background missed it");
    }
    if (*scribe->complaint)
        fail_msg("QSM_SEED=%u, harm %d to %s at %zu: %s", seed, harm, name, offset, scribe->complaint);
    scribe_free(scribe);
    return is_inside && harm != REMOVE;
}

static void test_damage_to_each_file_loses_nothing_or_is_known(void **state G_GNUC_UNUSED)
{
    static const char *const names[] = {"data/identity", "data/raft/log.db", "data/raft/log.db-wal",
                                        "data/raft/acknowledged"};
    unsigned points = 0, noticed = 0;

    for (uint32_t first = test_seed(), seed = first; seed - first < ordeal_runs(2); seed++)
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            for (Harm harm = FLIP; harm < HARMS; harm++)
                for (size_t at = 0; ++points && try_harm(seed, names[i], harm, at, &noticed);)
                    at += at < 110 ? 1 + seed % 2 : 701;
    print_message("%u points, of which %u kept the log from opening\n", points, noticed);
    assert_true(noticed > 0);
}

static void test_the_files_stay_small_over_many_snapshots(void **state G_GNUC_UNUSED)
{
    Scribe *scribe = scribe_new(test_seed(), 0);
    FileSystem *files = disk_files(scribe->disk);

    scribe->has_large_snapshots = true;
    assert_true(scribe_open(scribe));
    for (int i = 0; i < 300; i++) {
        assert_true(scribe_change(scribe));
        assert_true(!scribe->storage->is_untidy || scribe->storage->tidy(scribe->storage, NULL));
        assert_in_range(files_contents(files, "data/raft/log.db")->len, 0, 8 << 20);
        assert_in_range(files_contents(files, "data/raft/log.db-wal")->len, 0, 10 << 20);
    }
    assert_string_equal(scribe->complaint, "");
    scribe_free(scribe);
}

static void drop_line(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED, const char *line,
                      void *user G_GNUC_UNUSED)
{
    if (g_getenv("QSM_TRACE"))
        g_printerr("%s\n", line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_that_was_acknowledged_outlasts_a_fault_at_each_call),
        cmocka_unit_test(test_a_snapshot_in_pieces_counts_whole_or_not_at_all),
        cmocka_unit_test(test_a_sync_that_is_left_out_is_noticed),
        cmocka_unit_test(test_damage_to_each_file_loses_nothing_or_is_known),
        cmocka_unit_test(test_the_files_stay_small_over_many_snapshots),
    };

    g_log_set_default_handler(drop_line, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
