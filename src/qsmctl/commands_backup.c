/* backup and restore. The daemon touches no path that a client names: the tool reads and writes the files. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/cluster/backup.h"
#include "base/error.h"
#include "config/options.h"
#include "config/text_file.h"
#include "db/policy.h"
#include "qsmctl/commands.h"

static bool write_durably(const char *path, GBytes *file, GError **error)
{
    if (!text_file_is_absent(path) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return error_set(error, "%s is no plain file; name one", path);
    return g_file_set_contents_full(path, g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file),
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

/* `path` is NULL if nothing was written. */
static Result report(const DbView *view, const char *path, const char *advice)
{
    uint64_t revision = db_policy_revision(view);
    Result result =
        path ? result_new(EXIT_SUCCESS, "Wrote revision %" PRIu64 " to %s. %s", revision, path, advice)
             : result_new(EXIT_SUCCESS, "The backup is sound, and has revision %" PRIu64 ". %s", revision, advice);

    result.details = json_pack("{sI}", "revision", (json_int_t)revision);
    return result;
}

static Result run_backup(const Invocation *invocation)
{
    const char *path = invocation->request->operands[0];
    g_auto(Result) answer = command_ask(invocation);
    const char *text = json_string_value(json_object_get(answer.details, "backup"));

    if (answer.exit_status != EXIT_SUCCESS)
        return result_new(answer.exit_status, "%s", answer.message);
    if (*answer.message)
        print_line(stderr, answer.message);

    size_t size = 0;
    void *data = g_base64_decode(text ? text : "", &size);
    g_autoptr(GBytes) file = g_bytes_new_take(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(DbView) view = backup_decode("the answer", file, &error);

    if (!view || !write_durably(path, file, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return report(view, path, "The file holds keys.");
}

static bool prepare_folder(const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_mkdir_with_parents(path, 0700) == 0 ? g_dir_open(path, 0, NULL) : NULL;

    if (!folder)
        return error_set(error, "cannot use %s: %s; run as root, or check --data-dir", path, g_strerror(errno));
    for (const char *name; (name = g_dir_read_name(folder));)
        if (!g_str_equal(name, BACKUP_SEED) && !g_str_equal(name, "lost+found"))
            return error_set(error, "%s is not empty; stop qsmd on every member, and move their folders aside", path);
    return true;
}

/* qsmd could not read a file of root's. */
static bool act_as_owner(const char *folder, GError **error)
{
    struct stat status;

    if (geteuid() != 0 || (stat(folder, &status) == 0 && setegid(status.st_gid) == 0 && seteuid(status.st_uid) == 0))
        return true;
    return error_set(error, "cannot act as the owner of %s: %s; run as qsmd's user", folder, g_strerror(errno));
}

static Result run_restore(const Invocation *invocation)
{
    const char *path = invocation->request->operands[0], *given = request_text(invocation->request, "data-dir");
    const char *folder = given ? given : DEFAULT_DATA_DIR;
    g_autofree char *seed = g_build_filename(folder, BACKUP_SEED, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) file = text_file_read(path, BACKUP_MAX_BYTES, &error);
    g_autoptr(DbView) view = file ? backup_decode(path, file, &error) : NULL;

    if (view && request_text(invocation->request, "dry-run"))
        return report(view, NULL, "Nothing was written.");
    if (!view || !prepare_folder(folder, &error) || !act_as_owner(folder, &error) || !write_durably(seed, file, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return report(view, seed, "Do the same on every member, and then start them.");
}

const Command backup_commands[] = {
    {"backup", "FILE", 60, run_backup, NULL, "Write the whole database to a file", "backup quorumsm.backup"},
    {"restore", "[--dry-run] [--data-dir DIR] FILE", 60, run_restore, NULL,
     "Prepare an empty data folder to found a cluster from a backup; needs no daemon",
     "restore --dry-run quorumsm.backup\nrestore quorumsm.backup"},
    {0},
};
