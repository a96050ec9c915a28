#include "api/cluster/stored_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "db/machine.h"
#include "proto/consensus.pb-c.h"
#include "raft/folder.h"
#include "raft/folder_copy.h"
#include "raft/seal.h"

enum { LIVE_TRIES = 10, LIVE_PAUSE_US = 50000 };

typedef struct {
    DbMachine machine;
    LogStatus status;
    bool is_unreadable;
} Reader;

static void take_entry(void *user, const uint8_t *data, size_t size)
{
    Reader *reader = user;

    reader->is_unreadable |= db_machine_apply(&reader->machine, data, size) == DB_UNREADABLE;
}

static void apply(void *reader, uint64_t index G_GNUC_UNUSED, const uint8_t *data, size_t size)
{
    take_entry(reader, data, size);
}

static bool restore(void *reader, uint64_t index G_GNUC_UNUSED, const uint8_t *data, size_t size)
{
    return db_machine_restore(&((Reader *)reader)->machine, data, size);
}

static void take_status(void *reader, const LogStatus *status)
{
    ((Reader *)reader)->status = *status;
}

static void *capture_nothing(void *reader G_GNUC_UNUSED)
{
    return NULL;
}

static void send_nothing(void *reader G_GNUC_UNUSED, unsigned member G_GNUC_UNUSED, GBytes *message G_GNUC_UNUSED)
{
}

static void do_nothing(void *reader G_GNUC_UNUSED)
{
}

static void drop_log_line(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
                          const char *message G_GNUC_UNUSED, void *user G_GNUC_UNUSED)
{
}

static bool load(const char *copy, Reader *reader, GError **error)
{
    LogFolder *folder = log_folder_open(copy, NULL, error);
    uv_loop_t loop;

    if (!folder)
        return false;
    GLogFunc logger = g_log_set_default_handler(drop_log_line, NULL); /* They would speak of the copy. */

    uv_loop_init(&loop);
    Consensus *consensus = consensus_new(0, log_folder_cluster(folder), log_folder_store(folder, &loop),
                                         &(ConsensusHooks){.apply = apply,
                                                           .capture = capture_nothing,
                                                           .restore = restore,
                                                           .changed = take_status,
                                                           .send = send_nothing,
                                                           .wake = do_nothing,
                                                           .user = reader});

    consensus_run(consensus, 0);
    consensus_read_tail(consensus, take_entry, reader);
    LogStatus status = reader->status;

    consensus_close(consensus, do_nothing);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    log_folder_free(folder);
    g_log_set_default_handler(logger, NULL);
    return (status.role != LOG_STOPPED && !reader->is_unreadable) ||
           error_set(error, "its log is damaged, or of a newer version");
}

static DbView *read_copy(const char *data_dir, GError **error)
{
    char *copy = folder_copy_new(data_dir, g_get_tmp_dir(), error);
    Reader reader = {0};

    if (!copy)
        return NULL;
    db_machine_init(&reader.machine);
    DbView *view = load(copy, &reader, error) ? db_view_ref(reader.machine.view) : NULL;

    db_machine_clear(&reader.machine);
    folder_copy_free(copy);
    return view;
}

DbView *stored_log_read(const char *data_dir, GError **error)
{
    int lock = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbView) view = NULL;

    if (lock < 0 || flock(lock, LOCK_SH | LOCK_NB) != 0)
        error_set(&cause, "%s", errno == EWOULDBLOCK ? "its qsmd is running, and can be asked" : g_strerror(errno));
    else if ((view = read_copy(data_dir, &cause)) && !db_get(view, DB_KEY(DB_POLICY, 0)))
        error_set(&cause, "it holds no policy");
    if (lock >= 0)
        close(lock);
    if (!cause)
        return g_steal_pointer(&view);
    error_set(error, "cannot read the data folder %s: %s; name another member's, or leave out --data-dir", data_dir,
              cause->message);
    return NULL;
}

/* A running member may rename or extend a file during the copy, which then looks damaged. */
bool stored_log_check(const char *data_dir, GError **error)
{
    for (unsigned tries = 1;; tries++, g_usleep(LIVE_PAUSE_US)) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(DbView) view = read_copy(data_dir, &cause);

        if (view)
            return true;
        if (tries == LIVE_TRIES)
            return error_set(error, "cannot read the data folder %s: %s; check the version, the disk and $TMPDIR",
                             data_dir, cause->message);
    }
}
