#include "raft/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "raft/folder_copy.h"
#include "raft/identity_file.h"
#include "raft/seal.h"
#include "raft/segment_log.h"
#include "raft/sqlite_log.h"

#define OWN_FOLDER "give this member its own --data-dir"

G_DEFINE_QUARK(qsm_log_folder_removed, log_folder_removed)

struct LogFolder {
    LogStore store; /* First, so that the store's functions find the folder. */
    Cluster cluster;
    char *path, *shown_path, *identity_path, *log_path, *discarded_path;
    int fd;             /* Holds the lock. */
    int creation_error; /* Why there is no folder to lock. */
    int mark_fd;
    LogIdentity identity;
};

static bool refuse(const LogFolder *folder, GError **error, const char *cause, const char *remedy)
{
    return error_set(error, "data folder %s: %s; %s", folder->shown_path, cause, remedy);
}

static bool check_owner(const LogFolder *folder, GError **error)
{
    const Cluster *stored = &folder->identity.cluster;
    g_autofree char *name = text_printable(cluster_own_name(stored));
    g_autofree char *cause = g_strdup_printf("it belongs to member %s", name);

    if (folder->identity.is_removed) {
        g_set_error(error, LOG_FOLDER_REMOVED, 0,
                    "data folder %s: %s was removed from the cluster; to add this host again, move the folder aside",
                    folder->shown_path, name);
        return false;
    }
    if (stored->count == 1 && stored->id && folder->cluster.count > 1)
        return refuse(folder, error, "it belongs to a lone member",
                      "list only this member in --cluster and use qsmctl member add, or move the folder aside to join");
    if (stored->count == 1) /* A name is only a label until there are others. */
        return true;
    if (!g_str_equal(cluster_own_name(stored), cluster_own_name(&folder->cluster)))
        return refuse(folder, error, cause, "correct --name, or " OWN_FOLDER);
    return cluster_size(stored) == 1 || *folder->cluster.members[folder->cluster.self].host ||
           refuse(folder, error, "it belongs to a member of a cluster",
                  "give --cluster and --key-file, or " OWN_FOLDER);
}

static bool parse_identity(LogFolder *folder, const char *sealed, size_t size, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool is_read = identity_unpack(sealed, size, &folder->identity, &cause);

    if (g_error_matches(cause, SEAL_ERROR, SEAL_ERROR_NEWER)) {
        g_prefix_error(&cause, "it ");
        return refuse(folder, error, cause->message, "run the newer qsmd that wrote it");
    }
    if (!is_read)
        return refuse(folder, error, "its identity file is damaged", "move the folder aside, to start afresh");
    if (!folder->cluster.count)
        folder->cluster = folder->identity.cluster;
    else if (!check_owner(folder, error))
        return false;
    folder->cluster = cluster_resolve(&folder->cluster, &folder->identity.cluster);
    return true;
}

static bool is_absent(int number)
{
    return number == ENOENT || number == ENOTDIR;
}

static bool read_identity(LogFolder *folder, GError **error)
{
    int fd = open(folder->identity_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0 && is_absent(errno) && !folder->cluster.count)
        return error_set(error, "it has no identity file that can be read");
    if (fd < 0 && is_absent(errno))
        return !g_file_test(folder->log_path, G_FILE_TEST_EXISTS) ||
               refuse(folder, error, "it has \"raft\" but no identity file", "move the folder aside, to start afresh");
    if (fd < 0)
        return refuse(folder, error, g_strerror(errno), "give its files to the user that runs qsmd");
    g_autofree char *sealed = g_malloc(MAX_IDENTITY_BYTES);
    ssize_t size = read(fd, sealed, MAX_IDENTITY_BYTES);
    bool is_read = size >= 0 || refuse(folder, error, g_strerror(errno), "check its identity file and the disk");
    close(fd);
    return is_read && parse_identity(folder, sealed, (size_t)size, error);
}

/* A lock needs no write. Without a folder there is nothing to lock, and `fd` stays -1. */
static bool lock(LogFolder *folder, GError **error)
{
    folder->creation_error = g_mkdir_with_parents(folder->path, 0700) == 0 ? 0 : errno;

    int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return is_absent(errno) ||
               refuse(folder, error, g_strerror(errno), "give --data-dir a folder that this user can write to");
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        folder->fd = fd;
        return true;
    }
    int number = errno;

    close(fd);
    if (number == EWOULDBLOCK)
        return refuse(folder, error, "it is locked by another qsmd", "stop that one, or " OWN_FOLDER);
    return refuse(folder, error, g_strerror(number), "give --data-dir a local file system, which can lock files");
}

/* Before the first write to a folder that had no identity. It may have been made, mounted or filled since the start. */
static bool take_possession(LogFolder *folder, GError **error)
{
    struct stat locked, present;

    if (folder->fd >= 0 && (fstat(folder->fd, &locked) != 0 || stat(folder->path, &present) != 0 ||
                            locked.st_dev != present.st_dev || locked.st_ino != present.st_ino)) {
        close(folder->fd);
        folder->fd = -1;
    }
    if (g_file_test(folder->identity_path, G_FILE_TEST_EXISTS) || g_file_test(folder->log_path, G_FILE_TEST_EXISTS))
        return refuse(folder, error, "it has got its files since qsmd started", "restart qsmd");
    if (folder->fd < 0 && !lock(folder, error))
        return false;
    return folder->fd >= 0 ||
           refuse(folder, error, g_strerror(folder->creation_error), "create it for this user, or correct --data-dir");
}

static LogFolder *folder_new(const char *path, const Cluster *cluster)
{
    LogFolder *folder = g_new(LogFolder, 1);

    *folder = (LogFolder){.path = g_strdup(path),
                          .shown_path = text_printable(path),
                          .identity_path = g_build_filename(path, "identity", NULL),
                          .log_path = g_build_filename(path, "raft", NULL),
                          .discarded_path = g_build_filename(path, "raft.discarded", NULL),
                          .fd = -1,
                          .mark_fd = -1};
    if (cluster)
        folder->cluster = *cluster;
    return folder;
}

bool log_folder_check(const char *path, const Cluster *cluster, GError **error)
{
    LogFolder *folder = folder_new(path, cluster);
    bool is_usable = faccessat(AT_FDCWD, path, R_OK | X_OK, AT_EACCESS) == 0
                         ? read_identity(folder, error)
                         : refuse(folder, error, g_strerror(errno), "check --data-dir");

    log_folder_free(folder);
    return is_usable;
}

bool log_folder_is_empty(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) files = g_dir_open(path, 0, &error);

    for (const char *name; files && (name = g_dir_read_name(files));)
        if (!g_str_equal(name, "lost+found"))
            return false;
    return !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES);
}

LogFolder *log_folder_open(const char *path, const Cluster *cluster, GError **error)
{
    LogFolder *folder = folder_new(path, cluster);

    if (lock(folder, error) && read_identity(folder, error))
        return folder;
    log_folder_free(folder);
    return NULL;
}

const Cluster *log_folder_cluster(const LogFolder *folder)
{
    return &folder->cluster;
}

void log_folder_free(LogFolder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    if (folder->mark_fd >= 0)
        close(folder->mark_fd);
    g_free(folder->discarded_path);
    g_free(folder->path);
    g_free(folder->shown_path);
    g_free(folder->identity_path);
    g_free(folder->log_path);
    g_free(folder);
}

static LogIdentity load_identity(LogStore *store)
{
    return ((LogFolder *)store)->identity;
}

static bool save_identity(LogStore *store, const LogIdentity *identity, GError **error)
{
    LogFolder *folder = (LogFolder *)store;
    g_autoptr(GBytes) sealed = identity_pack(*identity);
    g_autoptr(GError) cause = NULL;

    if (!folder->identity.id && !take_possession(folder, error))
        return false;
    if (!g_file_set_contents_full(folder->identity_path, g_bytes_get_data(sealed, NULL),
                                  (gssize)g_bytes_get_size(sealed),
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, &cause))
        return refuse(folder, error,
                      cause->code == G_FILE_ERROR_ROFS ? "its file system is read-only"
                                                       : "cannot write its identity file",
                      "check the disk, its free space and who owns the folder");
    if (fsync(folder->fd) != 0) /* GLib does not say if the new name has reached the disk. */
        return refuse(folder, error, g_strerror(errno), "check the disk");
    folder->identity = *identity;
    return true;
}

static void mend_identity(LogStore *store)
{
    LogFolder *folder = (LogFolder *)store;
    g_autofree char *sealed = NULL;
    g_autoptr(GError) error = NULL;
    size_t size = 0;

    file_drop_from_cache(folder->identity_path);
    if (g_file_get_contents(folder->identity_path, &sealed, &size, NULL) &&
        identity_unpack(sealed, size, &(LogIdentity){0}, NULL))
        return;
    g_warning("identity file is damaged reason=\"%s\"", save_identity(store, &folder->identity, &error)
                                                            ? "it was written again; check the disk"
                                                            : error->message);
}

/* Without the file, crashes go uncounted; the log finds a bad disk by itself. */
static LogMark load_mark(LogStore *store)
{
    LogFolder *folder = (LogFolder *)store;
    LogMark mark;

    if (folder->mark_fd < 0)
        folder->mark_fd = openat(folder->fd, "applying", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return pread(folder->mark_fd, &mark, sizeof mark, 0) == sizeof mark ? mark : (LogMark){0};
}

static void save_mark(LogStore *store, const LogMark *mark)
{
    ssize_t written G_GNUC_UNUSED = pwrite(((LogFolder *)store)->mark_fd, mark, sizeof *mark, 0);
}

static uint64_t get_random(LogStore *store G_GNUC_UNUSED)
{
    uint64_t number = 0;

    if (getentropy(&number, sizeof number) != 0)
        g_error("no random numbers: %s", g_strerror(errno));
    return number;
}

/* NULL for all. */
static bool erase_files(const char *path, bool (*is_chosen)(const char *name))
{
    g_autoptr(GDir) files = g_dir_open(path, 0, NULL);

    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *file = g_build_filename(path, name, NULL);

        if ((!is_chosen || is_chosen(name)) && g_unlink(file) != 0)
            return false;
    }
    return files != NULL || errno == ENOENT;
}

static bool erase_log(LogStore *store, LogFormat format)
{
    return erase_files(((LogFolder *)store)->log_path, format == LOG_IN_SQLITE ? sqlite_log_owns : segment_log_owns);
}

/* Only the last log that held anything is kept. */
static bool move_log_aside(const LogFolder *folder)
{
    g_auto(LogContents) contents = {0};

    if (sqlite_log_read(folder->log_path, &contents, NULL) && contents.ballot.term == 0 &&
        !erase_files(folder->log_path, sqlite_log_owns))
        return false;
    if (g_rmdir(folder->log_path) == 0 || errno == ENOENT)
        return true;
    return erase_files(folder->discarded_path, NULL) && g_rename(folder->log_path, folder->discarded_path) == 0;
}

static bool sync_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = fd >= 0 && fsync(fd) == 0;

    int number = errno;

    if (fd >= 0)
        close(fd);
    errno = number;
    return is_synced;
}

/* After a kill, the identity that says which files count may be only in the kernel's cache. It is synced first. */
static bool prepare_files(LogFolder *folder, LogFormat format, OpenMode mode)
{
    g_autofree char *parent = g_build_filename(folder->path, "..", NULL);

    if (faccessat(AT_FDCWD, folder->path, W_OK, AT_EACCESS) != 0 || fsync(folder->fd) != 0)
        return false;
    if (mode == OPEN_BESIDE)
        return erase_log(&folder->store, format);
    if (mode == OPEN_AFRESH && !move_log_aside(folder))
        return false;
    if (g_mkdir_with_parents(folder->log_path, 0700) != 0 ||
        faccessat(AT_FDCWD, folder->log_path, W_OK, AT_EACCESS) != 0)
        return false;
    if (mode == OPEN_EXISTING) /* A conversion may have been cut short. */
        return erase_log(&folder->store, format == LOG_IN_SQLITE ? LOG_IN_SEGMENTS : LOG_IN_SQLITE);
    return fsync(folder->fd) == 0 && (sync_folder(parent) || errno == EACCES); /* The folder may be new too. */
}

static Storage *open_log(LogStore *store, LogFormat format, OpenMode mode, GError **error)
{
    LogFolder *folder = (LogFolder *)store;

    if (!prepare_files(folder, format, mode)) {
        error_set(error, "%s", g_strerror(errno));
        return NULL;
    }
    Storage *storage = format == LOG_IN_SEGMENTS ? segment_log_open(folder->log_path)
                       : mode == OPEN_EXISTING   ? sqlite_log_open(folder->log_path, error)
                                                 : sqlite_log_create(folder->log_path, error);

    if (!storage || mode == OPEN_EXISTING || sync_folder(folder->log_path))
        return storage;
    error_set(error, "%s", g_strerror(errno));
    storage->close(storage);
    return NULL;
}

static bool read_copy_of_segments(const LogFolder *folder, const char *place, LogContents *contents, GError **error)
{
    char *copy = folder_copy_new(folder->path, place, error);

    if (!copy)
        return false;
    g_autofree char *path = g_build_filename(copy, "raft", NULL);
    Storage *storage = segment_log_open(path);
    bool is_read = storage->load(storage, contents, error);

    storage->close(storage);
    folder_copy_free(copy);
    return is_read;
}

/* libraft writes as it loads. The temporary folder may be on the same disk; the other two places are in memory. */
static bool read_log(LogStore *store, LogContents *contents, GError **error)
{
    const LogFolder *folder = (LogFolder *)store;
    const char *const places[] = {g_get_tmp_dir(), "/dev/shm", "/run"};

    if (folder->identity.log_format == LOG_IN_SQLITE)
        return sqlite_log_read(folder->log_path, contents, error);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        log_contents_clear(contents);
        if (read_copy_of_segments(folder, places[i], contents, i ? NULL : error)) {
            g_clear_error(error);
            return true;
        }
    }
    return false;
}

typedef struct {
    uv_work_t request;
    void (*work)(void *data), (*done)(void *data);
    void *data;
} Job;

static void on_worker(uv_work_t *request)
{
    const Job *job = request->data;

    if (job->work)
        job->work(job->data);
}

static void on_job_done(uv_work_t *request, int status G_GNUC_UNUSED)
{
    g_autofree Job *job = request->data;

    job->done(job->data);
}

static void run_job(LogStore *store, void (*work)(void *data), void (*done)(void *data), void *data)
{
    Job *job = g_new(Job, 1);

    *job = (Job){.request.data = job, .work = work, .done = done, .data = data};
    uv_queue_work(store->world, &job->request, on_worker, on_job_done);
}

LogStore *log_folder_store(LogFolder *folder, uv_loop_t *log_loop)
{
    folder->store = (LogStore){.name = folder->shown_path,
                               .load_identity = load_identity,
                               .save_identity = save_identity,
                               .mend_identity = mend_identity,
                               .save_mark = save_mark,
                               .load_mark = load_mark,
                               .open_log = open_log,
                               .erase_log = erase_log,
                               .read_log = read_log,
                               .world = log_loop,
                               .random = get_random,
                               .run_job = run_job};
    return &folder->store;
}
