#include "raft/folder_copy.h"

#include <dirent.h>
#include <errno.h>
#include <glib/gstdio.h>

#include "base/error.h"

static bool copy_entry(const char *from, const char *to, const char *name, GError **error)
{
    g_autofree char *source = g_build_filename(from, name, NULL), *target = g_build_filename(to, name, NULL);
    g_autofree char *data = NULL;
    size_t size = 0;

    return !g_file_test(source, G_FILE_TEST_IS_REGULAR) ||
           (g_file_get_contents(source, &data, &size, error) &&
            g_file_set_contents_full(target, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, error));
}

/* In the order of the names. A running member's files then never look newer than those that they depend on. */
static bool copy_log(const char *from, const char *to, GError **error)
{
    g_autofree struct dirent **files = NULL;
    int count = scandir(from, &files, NULL, alphasort);
    bool is_copied = count >= 0 || error_set(error, "cannot list %s: %s", from, g_strerror(errno));

    g_mkdir(to, 0700);
    for (int i = 0; i < count; i++) {
        is_copied = is_copied && copy_entry(from, to, files[i]->d_name, error);
        g_free(files[i]);
    }
    return is_copied;
}

/* What else an operator keeps in the folder may be large, or another user's. */
static bool copy_folder(const char *from, const char *to, GError **error)
{
    g_autofree char *log = g_build_filename(from, "raft", NULL), *copy = g_build_filename(to, "raft", NULL);

    return copy_entry(from, to, "identity", error) && copy_entry(from, to, "applying", error) &&
           (!g_file_test(log, G_FILE_TEST_EXISTS) || copy_log(log, copy, error));
}

static void remove_copy(const char *path)
{
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *entry = g_build_filename(path, name, NULL);

        remove_copy(entry);
    }
    g_remove(path);
}

char *folder_copy_new(const char *path, const char *place, GError **error)
{
    g_autofree char *copy = g_build_filename(place, "quorumsm-XXXXXX", NULL);

    if (!g_mkdtemp(copy)) {
        error_set(error, "cannot make a folder in %s: %s", place, g_strerror(errno));
        return NULL;
    }
    if (copy_folder(path, copy, error))
        return g_steal_pointer(&copy);
    remove_copy(copy);
    return NULL;
}

void folder_copy_free(char *copy)
{
    remove_copy(copy);
    g_free(copy);
}
