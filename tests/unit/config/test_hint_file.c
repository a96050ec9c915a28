#include <errno.h>
#include <glib/gstdio.h>

#include "config/hint_file.h"
#include "unit/testing.h"

static bool is_taken(const char *text)
{
    g_autofree char *path = NULL;
    RouteHints hints = {0};

    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    errno = ERANGE;
    bool is_read = hint_file_read(&hints, HINT_IO, path, NULL);

    g_clear_pointer(&hints.guids[HINT_IO], g_hash_table_unref);
    g_unlink(path);
    return is_read;
}

static void test_only_its_own_overflow_refuses_a_guid(void **state G_GNUC_UNUSED)
{
    assert_true(is_taken("0x0002c903007b78b0\n"));
    assert_false(is_taken("0x10002c903007b78b0\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_only_its_own_overflow_refuses_a_guid)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
