#include <sys/stat.h>

#include "peer/key.h"
#include "unit/peer/loopback.h"

#define DIGITS "00112233445566778899aabbccddeeff00112233445566778899aabbccddeef"

static int set_up(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("qsm-key-XXXXXX", NULL);

    *state = g_build_filename(folder, "key", NULL);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree char *folder = g_path_get_dirname(*state);

    remove_tree(folder);
    g_free(*state);
    return 0;
}

static bool read_text(const char *path, const char *text, ClusterKey *key, GError **error)
{
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return cluster_key_read(path, key, error);
}

static void test_new_keys_differ_and_replace_nothing(void **state)
{
    ClusterKey first, again;
    GError *error = NULL;

    assert_true(cluster_key_create(*state, NULL) && cluster_key_read(*state, &first, NULL));
    assert_false(cluster_key_create(*state, &error));
    assert_error_says(&error, "exists already");
    assert_true(cluster_key_read(*state, &again, NULL));
    assert_memory_equal(&first, &again, sizeof first);

    unlink(*state);
    assert_true(cluster_key_create(*state, NULL) && cluster_key_read(*state, &again, NULL));
    assert_memory_not_equal(&first, &again, sizeof first);
}

static void test_key_reads_the_same_however_it_was_copied(void **state)
{
    const char *texts[] = {DIGITS "f\n", DIGITS "f", DIGITS "F\r\n", "\xef\xbb\xbf" DIGITS "f\n",
                           "\n \t" DIGITS "f \n"};

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        ClusterKey key = {0};

        assert_true(read_text(*state, texts[i], &key, NULL));
        for (size_t j = 0; j < sizeof key.bytes; j++)
            assert_int_equal(key.bytes[j], j % 16 * 0x11);
    }
}

static void test_a_rotation_keeps_each_key_until_no_member_signs_with_it(void **state)
{
    ClusterKey steps[KEY_STAGES + 1];

    assert_true(read_text(*state, DIGITS "f", &steps[0], NULL));
    for (unsigned i = 1; i <= KEY_STAGES; i++) {
        ClusterKey key = steps[i - 1];

        assert_true(cluster_key_advance(*state, &key, NULL) && cluster_key_read(*state, &steps[i], NULL));
        assert_int_equal(steps[i].stage, i % KEY_STAGES);
    }
    assert_memory_equal(steps[1].bytes, steps[0].bytes, KEY_BYTES);
    assert_memory_not_equal(steps[1].other, steps[0].bytes, KEY_BYTES);
    assert_memory_equal(steps[2].bytes, steps[1].other, KEY_BYTES);
    assert_memory_equal(steps[2].other, steps[0].bytes, KEY_BYTES);
    assert_memory_equal(steps[3].bytes, steps[2].bytes, KEY_BYTES);
}

static void test_bad_key_files_are_refused_with_a_remedy(void **state)
{
    const char *texts[] = {"", DIGITS, DIGITS "g", DIGITS "ff", DIGITS "f\n" DIGITS "f\n"};
    ClusterKey key;
    GError *error = NULL;

    assert_false(cluster_key_read(*state, &key, &error));
    assert_error_says(&error, "qsmctl keygen");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        assert_false(read_text(*state, texts[i], &key, &error));
        assert_error_says(&error, "64 hexadecimal digits");
    }
    chmod(*state, 0644);
    assert_false(read_text(*state, DIGITS "f", &key, &error));
    assert_error_says(&error, "chmod 600");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_new_keys_differ_and_replace_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_key_reads_the_same_however_it_was_copied, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_rotation_keeps_each_key_until_no_member_signs_with_it, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_bad_key_files_are_refused_with_a_remedy, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
