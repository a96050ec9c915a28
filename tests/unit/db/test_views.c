#include "unit/testing.h"

#include "db/parts.h"

enum { KINDS = 3, IDS = 12, SLOTS = KINDS * IDS * IDS, VERSIONS = 60 };

/* A plain model of a view: the one-byte value of each key, or 0. */
typedef struct {
    uint8_t values[SLOTS];
} Model;

static DbKey key_of(unsigned slot)
{
    return (DbKey){.kind = 100 + slot / (IDS * IDS), .id = {slot / IDS % IDS, 0, slot % IDS}};
}

static unsigned slot_of(const DbKey *key)
{
    return (unsigned)(((key->kind - 100) * IDS + key->id[0]) * IDS + key->id[2]);
}

static uint8_t value_of(GBytes *bytes)
{
    return bytes ? *(const uint8_t *)g_bytes_get_data(bytes, NULL) : 0;
}

static void set_slot(DbView *view, unsigned slot, uint8_t value)
{
    g_autoptr(GBytes) bytes = value ? g_bytes_new(&value, 1) : NULL;
    DbKey key = key_of(slot);

    db_view_set(view, &key, bytes);
}

typedef struct {
    DbView *views[VERSIONS];
    Model models[VERSIONS];
    GRand *random;
} History;

static int make_history(void **state)
{
    History *history = *state = g_new0(History, 1);

    history->random = g_rand_new_with_seed(test_seed());
    history->views[0] = db_view_new(NULL);
    for (int version = 1; version < VERSIONS; version++) {
        int parent = g_rand_int_range(history->random, MAX(version - 3, 0), version);

        history->views[version] = db_view_new(history->views[parent]);
        history->models[version] = history->models[parent];
        for (int changes = g_rand_int_range(history->random, 0, 80); changes > 0; changes--) {
            unsigned slot = (unsigned)g_rand_int_range(history->random, 0, SLOTS);
            uint8_t value = (uint8_t)g_rand_int_range(history->random, 0, 3);

            set_slot(history->views[version], slot, value);
            history->models[version].values[slot] = value;
        }
    }
    return 0;
}

static int free_history(void **state)
{
    History *history = *state;

    for (int version = 0; version < VERSIONS; version++)
        db_view_unref(history->views[version]);
    g_rand_free(history->random);
    g_free(history);
    return 0;
}

static void test_a_view_is_untouched_by_changes_to_its_copies(void **state)
{
    const History *history = *state;

    for (int version = 0; version < VERSIONS; version++) {
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            DbKey key = key_of(slot);

            assert_int_equal(value_of(db_get(history->views[version], &key)), history->models[version].values[slot]);
        }
    }
}

typedef struct {
    Model model;
    int last_slot;
} Replay;

static void replay_change(const DbKey *key, GBytes *before, GBytes *after, void *user)
{
    Replay *replay = user;
    unsigned slot = slot_of(key);

    assert_true((int)slot > replay->last_slot);
    assert_int_equal(value_of(before), replay->model.values[slot]);
    assert_int_not_equal(value_of(before), value_of(after));
    replay->model.values[slot] = value_of(after);
    replay->last_slot = (int)slot;
}

static void test_a_comparison_reports_exactly_what_differs_under_the_prefix(void **state)
{
    const History *history = *state;

    for (int round = 0; round < 500; round++) {
        int from = g_rand_int_range(history->random, 0, VERSIONS), to = g_rand_int_range(history->random, 0, VERSIONS);
        DbKey prefix = key_of((unsigned)g_rand_int_range(history->random, 0, SLOTS));
        unsigned ids = (unsigned)round % 2;
        Replay replay = {history->models[from], -1};

        db_compare(history->views[from], history->views[to], &prefix, ids, replay_change, &replay);
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            bool is_covered = key_of(slot).kind == prefix.kind && (!ids || key_of(slot).id[0] == prefix.id[0]);

            assert_int_equal(replay.model.values[slot], history->models[is_covered ? to : from].values[slot]);
        }
    }
}

static void test_the_digest_depends_on_the_records_and_not_on_their_history(void **state)
{
    const History *history = *state;

    for (int version = 1; version < VERSIONS; version++) {
        DbView *fresh = db_view_new(NULL);
        bool is_same = memcmp(&history->models[version], &history->models[version - 1], sizeof(Model)) == 0;

        for (unsigned slot = SLOTS; slot-- > 0;)
            set_slot(fresh, slot, history->models[version].values[slot]);
        assert_int_equal(fresh->digest, history->views[version]->digest);
        assert_int_equal(fresh->digest == history->views[version - 1]->digest, is_same);
        db_view_unref(fresh);
    }
}

static void test_parts_turn_any_view_into_any_other(void **state)
{
    const History *history = *state;

    for (int version = 0; version < VERSIONS; version++) {
        DbView *view = db_view_new(history->views[g_rand_int_range(history->random, 0, VERSIONS)]);
        GPtrArray *parts = db_parts_encode(view, history->views[version]);
        GBytes *part = g_ptr_array_index(parts, 0);

        assert_int_equal(parts->len, 1);
        assert_true(db_part_apply(view, g_bytes_get_data(part, NULL), g_bytes_get_size(part)));
        assert_int_equal(view->digest, history->views[version]->digest);
        g_ptr_array_unref(parts);
        db_view_unref(view);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_view_is_untouched_by_changes_to_its_copies),
        cmocka_unit_test(test_a_comparison_reports_exactly_what_differs_under_the_prefix),
        cmocka_unit_test(test_the_digest_depends_on_the_records_and_not_on_their_history),
        cmocka_unit_test(test_parts_turn_any_view_into_any_other),
    };

    return cmocka_run_group_tests(tests, make_history, free_history);
}
