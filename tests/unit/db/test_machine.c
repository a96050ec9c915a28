#include "unit/testing.h"

#include "db/machine.h"
#include "db/parts.h"

enum { UNKNOWN_KIND = 9000, LARGE_RECORDS = 2500 };

static int make_machine(void **state)
{
    *state = g_new(DbMachine, 1);
    db_machine_init(*state);
    return 0;
}

static int free_machine(void **state)
{
    db_machine_clear(*state);
    g_free(*state);
    return 0;
}

/* Puts `count` records of 1 KiB, from id `first`. */
static GPtrArray *parts_for(unsigned first, unsigned count)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) batch = db_batch_new(empty);
    uint8_t value[1024] = {1};

    for (unsigned id = first; id < first + count; id++)
        db_put(batch, DB_KEY(UNKNOWN_KIND, id), value, sizeof value);
    return db_parts_encode(empty, batch->view);
}

static DbVerdict apply_part(DbMachine *machine, uint64_t epoch, uint64_t sequence, bool has_more, GBytes *part)
{
    g_autoptr(GBytes) entry =
        sequence ? db_entry_encode(1, epoch, sequence, has_more, part) : db_claim_encode(epoch, epoch - 1, 0, part);

    return db_machine_apply(machine, g_bytes_get_data(entry, NULL), g_bytes_get_size(entry));
}

static DbVerdict put(DbMachine *machine, uint64_t epoch, uint64_t sequence, unsigned id)
{
    g_autoptr(GPtrArray) parts = parts_for(id, 1);

    return apply_part(machine, epoch, sequence, false, parts->pdata[0]);
}

static bool has(const DbMachine *machine, unsigned id)
{
    return db_get(machine->view, DB_KEY(UNKNOWN_KIND, id)) != NULL;
}

static void test_only_the_first_claim_to_the_next_epoch_succeeds(void **state)
{
    assert_int_equal(put(*state, 2, 0, 1), DB_REJECTED);
    assert_int_equal(put(*state, 1, 0, 2), DB_APPLIED);
    assert_int_equal(put(*state, 1, 0, 3), DB_REJECTED);
    assert_true(!has(*state, 1) && has(*state, 2) && !has(*state, 3));
}

static void test_entries_that_are_repeated_early_or_superseded_change_nothing(void **state)
{
    put(*state, 1, 0, 0);
    assert_int_equal(put(*state, 1, 2, 1), DB_REJECTED);
    assert_int_equal(put(*state, 1, 1, 2), DB_APPLIED);
    assert_int_equal(put(*state, 1, 1, 3), DB_REJECTED);
    put(*state, 2, 0, 0);
    assert_int_equal(put(*state, 1, 2, 4), DB_REJECTED);
    assert_true(!has(*state, 1) && has(*state, 2) && !has(*state, 3) && !has(*state, 4));
}

static void test_a_large_change_takes_effect_with_its_last_part(void **state)
{
    GPtrArray *parts = parts_for(1, LARGE_RECORDS);

    assert_int_equal(parts->len, 3);
    put(*state, 1, 0, 0);
    for (unsigned i = 0; i < parts->len; i++) {
        assert_false(has(*state, 1));
        assert_int_equal(apply_part(*state, 1, i + 1, i + 1 < parts->len, parts->pdata[i]), DB_APPLIED);
    }
    assert_true(has(*state, 1) && has(*state, LARGE_RECORDS));
    g_ptr_array_unref(parts);
}

static void test_a_new_epoch_discards_staged_parts(void **state)
{
    GPtrArray *parts = parts_for(1, LARGE_RECORDS);

    put(*state, 1, 0, 0);
    apply_part(*state, 1, 1, true, parts->pdata[0]);
    assert_int_equal(put(*state, 2, 0, 0), DB_APPLIED);
    assert_int_equal(put(*state, 2, 1, 9999), DB_APPLIED);
    assert_false(has(*state, 1));
    g_ptr_array_unref(parts);
}

static void test_a_snapshot_keeps_unknown_records_and_the_place_in_the_epoch(void **state)
{
    DbMachine *machine = *state, copy;

    put(machine, 1, 0, 1);
    put(machine, 1, 1, 2);
    GBytes *snapshot = db_snapshot_encode(machine->view);

    db_machine_init(&copy);
    assert_true(db_machine_restore(&copy, g_bytes_get_data(snapshot, NULL), g_bytes_get_size(snapshot)));
    assert_int_equal(copy.view->digest, machine->view->digest);
    assert_int_equal(put(&copy, 1, 1, 3), DB_REJECTED);
    assert_int_equal(put(&copy, 1, 2, 3), DB_APPLIED);
    db_machine_clear(&copy);
    g_bytes_unref(snapshot);
}

static void test_a_damaged_snapshot_is_refused_or_has_the_same_records(void **state)
{
    DbMachine *machine = *state;
    GRand *random = g_rand_new_with_seed(test_seed());
    unsigned refusals = 0;

    put(machine, 1, 0, 1);
    uint64_t digest = machine->view->digest;
    size_t size;
    uint8_t *snapshot = g_bytes_unref_to_data(db_snapshot_encode(machine->view), &size);

    for (unsigned round = 0; round < 2000; round++) {
        int at = g_rand_int_range(random, 0, (int)size);
        uint8_t flip = (uint8_t)g_rand_int_range(random, 1, 256);

        snapshot[at] ^= flip;
        refusals += !db_machine_restore(machine, snapshot, size);
        snapshot[at] ^= flip;
        assert_int_equal(machine->view->digest, digest);
    }
    assert_true(refusals > 1000);
    g_free(snapshot);
    g_rand_free(random);
}

static void test_equal_pages_of_one_change_share_their_memory(void **state)
{
    enum { PAGES = 3000 };
    DbMachine *machine = *state;
    DbBatch *batch = db_batch_new(machine->view);

    for (unsigned i = 0; i < PAGES; i++)
        db_put(batch, DB_KEY(DB_LFT_PAGE, i), (uint8_t[1024]){[1000] = i % 2}, 1024);
    GPtrArray *parts = db_parts_encode(batch->base, batch->view);

    assert_true(parts->len > 2);
    put(machine, 1, 0, 0);
    for (unsigned i = 0; i < parts->len; i++)
        assert_int_equal(apply_part(machine, 1, i + 1, i + 1 < parts->len, parts->pdata[i]), DB_APPLIED);
    for (unsigned i = 0; i < PAGES; i++) {
        GBytes *page = db_get(machine->view, DB_KEY(DB_LFT_PAGE, i));

        assert_ptr_equal(page, db_get(machine->view, DB_KEY(DB_LFT_PAGE, i % 2)));
        assert_int_equal(((const uint8_t *)g_bytes_get_data(page, NULL))[1000], i % 2);
    }
    g_ptr_array_unref(parts);
    db_batch_free(batch);
}

static void test_a_view_that_is_held_does_not_change_with_later_entries(void **state)
{
    DbMachine *machine = *state;

    put(machine, 1, 0, 1);
    DbMachine earlier = {.view = db_view_ref(machine->view)};

    put(machine, 1, 1, 2);
    put(machine, 1, 2, 3);
    assert_true(has(&earlier, 1) && !has(&earlier, 2) && !has(&earlier, 3));
    db_machine_clear(&earlier);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_machine, free_machine)
    const struct CMUnitTest tests[] = {
        TEST(test_only_the_first_claim_to_the_next_epoch_succeeds),
        TEST(test_entries_that_are_repeated_early_or_superseded_change_nothing),
        TEST(test_a_large_change_takes_effect_with_its_last_part),
        TEST(test_equal_pages_of_one_change_share_their_memory),
        TEST(test_a_view_that_is_held_does_not_change_with_later_entries),
        TEST(test_a_new_epoch_discards_staged_parts),
        TEST(test_a_snapshot_keeps_unknown_records_and_the_place_in_the_epoch),
        TEST(test_a_damaged_snapshot_is_refused_or_has_the_same_records),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
