#include "unit/testing.h"

#include "model/pkey_table.h"

enum { SIZE = 4, INDEX0 = 1 << 16 };

/* `keys` ends with 0, and is sorted without the membership bit. */
static bool arrange(uint16_t *table, unsigned size, unsigned room, const unsigned *keys)
{
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
    g_autoptr(GArray) freed = g_array_new(FALSE, FALSE, sizeof(uint16_t));

    for (; *keys; keys++)
        g_array_append_val(wanted, ((PkeyGrant){(uint16_t)*keys, *keys & INDEX0}));
    return pkey_table_arrange(&(PkeyTable){table, size, freed, NULL, true}, room, wanted);
}

#define ARRANGE(table, room, ...) arrange(table, SIZE, room, (unsigned[]){__VA_ARGS__, 0})
#define assert_table(table, ...) assert_memory_equal(table, ((uint16_t[SIZE]){__VA_ARGS__}), SIZE * sizeof(uint16_t))

static void test_a_key_keeps_its_index_when_its_membership_changes(void **state G_GNUC_UNUSED)
{
    uint16_t table[SIZE] = {0xffff, 0, 0x8002};

    assert_true(ARRANGE(table, SIZE, 0x8001, 0x0002, 0x7fff));
    assert_table(table, 0x7fff, 0, 0x0002, 0x8001);
}

static void test_a_slot_that_is_freed_is_reused_last(void **state G_GNUC_UNUSED)
{
    uint16_t table[SIZE] = {0xffff, 0x8001, 0x8002};

    assert_true(ARRANGE(table, SIZE, 0x8002, 0x8003, 0xffff));
    assert_table(table, 0xffff, 0, 0x8002, 0x8003);
}

static void test_without_room_the_default_and_held_keys_come_first(void **state G_GNUC_UNUSED)
{
    uint16_t table[SIZE] = {0, 0x8009};

    assert_false(ARRANGE(table, 2, 0x8001, 0x8009, 0x7fff));
    assert_table(table, 0x7fff, 0x8009);
}

static void test_indx0_is_obeyed(void **state G_GNUC_UNUSED)
{
    uint16_t table[SIZE] = {0xffff};

    assert_true(ARRANGE(table, SIZE, 0x8001, 0x8002 | INDEX0, 0xffff));
    assert_table(table, 0x8002, 0x8001, 0xffff);
}

static void test_the_default_key_returns_to_index0_without_a_moment_of_absence(void **state G_GNUC_UNUSED)
{
    uint16_t found[SIZE] = {0x8002, 0x8001, 0xffff}, table[SIZE], between[SIZE];

    memcpy(table, found, sizeof table);
    assert_true(ARRANGE(table, SIZE, 0x8001, 0xffff));
    assert_table(table, 0xffff, 0x8001);
    pkey_table_withdraw(found, table, SIZE, between);
    assert_table(between, 0xffff, 0x8001);
}

static void test_an_empty_table_gets_each_key_at_its_last_index(void **state G_GNUC_UNUSED)
{
    enum { SLOTS = 8, KEYS = 6 };
    GRand *random = g_rand_new_with_seed(test_seed());
    GArray *wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
    GArray *freed = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    uint16_t table[SLOTS] = {0}, homes[SLOTS] = {0};

    for (unsigned round = 0; round < 2000; round++) {
        uint16_t rebooted[SLOTS] = {0};

        g_array_set_size(wanted, 0);
        for (uint16_t key = 1; key <= (uint16_t)KEYS; key++)
            if (g_rand_boolean(random))
                g_array_append_val(wanted, ((PkeyGrant){g_rand_boolean(random) ? key : key | PKEY_FULL,
                                                        g_rand_int_range(random, 0, 6) == 0}));
        g_array_append_val(wanted, ((PkeyGrant){0xffff, false}));
        pkey_table_arrange(&(PkeyTable){table, SLOTS, freed, homes, true}, SLOTS, wanted);
        pkey_table_note_homes(table, SLOTS, homes);
        pkey_table_arrange(&(PkeyTable){rebooted, SLOTS, freed, homes, true}, SLOTS, wanted);
        assert_memory_equal(rebooted, table, sizeof table);
        assert_int_not_equal(table[0], 0);
    }
    g_array_unref(freed);
    g_array_unref(wanted);
    g_rand_free(random);
}

static void test_a_table_holds_only_wanted_keys_and_survivors_never_move(void **state G_GNUC_UNUSED)
{
    enum { SLOTS = 8, KEYS = 12 };
    GRand *random = g_rand_new_with_seed(test_seed());
    uint16_t table[SLOTS] = {0}, before[SLOTS];

    for (unsigned round = 0; round < 2000; round++) {
        unsigned keys[KEYS + 1] = {0}, count = 0, held = 0;
        bool is_wanted[KEYS + 1] = {false};

        for (unsigned key = 1; key <= KEYS; key++)
            if ((is_wanted[key] = g_rand_boolean(random)))
                keys[count++] = key;
        memcpy(before, table, sizeof table);
        assert_int_equal(arrange(table, SLOTS, SLOTS, keys), count <= SLOTS);
        for (unsigned i = 0; i < SLOTS; i++) {
            assert_true(!table[i] || is_wanted[table[i]]);
            assert_true(!is_wanted[before[i]] || table[i] == before[i]);
            held += table[i] != 0;
        }
        assert_int_equal(held, MIN(count, SLOTS));
    }
    g_rand_free(random);
}

static void test_of_two_keys_that_ask_for_index0_the_holder_stays(void **state G_GNUC_UNUSED)
{
    uint16_t table[SIZE] = {0x8002, 0x8001, 0xffff};

    assert_true(ARRANGE(table, SIZE, 0x8001 | INDEX0, 0x8002 | INDEX0, 0xffff));
    assert_table(table, 0x8002, 0x8001, 0xffff);
}

static void test_withdrawing_takes_rights_away_and_gives_none(void **state G_GNUC_UNUSED)
{
    uint16_t between[SIZE];

    pkey_table_withdraw((uint16_t[]){0x8001, 0x0002, 0x8003, 0}, (uint16_t[]){0x0001, 0x8002, 0x8004, 0x8005}, SIZE,
                        between);
    assert_table(between, 0x0001, 0x0002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_key_keeps_its_index_when_its_membership_changes),
        cmocka_unit_test(test_a_slot_that_is_freed_is_reused_last),
        cmocka_unit_test(test_without_room_the_default_and_held_keys_come_first),
        cmocka_unit_test(test_indx0_is_obeyed),
        cmocka_unit_test(test_the_default_key_returns_to_index0_without_a_moment_of_absence),
        cmocka_unit_test(test_an_empty_table_gets_each_key_at_its_last_index),
        cmocka_unit_test(test_a_table_holds_only_wanted_keys_and_survivors_never_move),
        cmocka_unit_test(test_of_two_keys_that_ask_for_index0_the_holder_stays),
        cmocka_unit_test(test_withdrawing_takes_rights_away_and_gives_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
