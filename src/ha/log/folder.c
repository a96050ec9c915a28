#include "ha/log/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "base/text.h"
#include "consensus.pb-c.h"
#include "ha/log/backend.h"
#include "ha/log/folder_copy.h"
#include "ha/log/lineage.h"
#include "ha/log/seal.h"
#include "ha/log/store.h"
#include "model/cluster_record.h"

/* These versions stand for the whole folder. It keeps the first until the list of members changes. */
static const SealFormat founders_format = {"QSM-DATA", 1}, folder_format = {"QSM-DATA", 2};

enum { MAX_IDENTITY_BYTES = 64 << 10 };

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
    Backend backend;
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

static bool unpack_identity(const Pb__LogIdentity *stored, LogIdentity *identity)
{
    Cluster *cluster = &identity->cluster;

    if (stored->id == 0 || stored->state > FOLDER_STALE || stored->n_founders > stored->n_members ||
        !(stored->list ? cluster_from_record(cluster, stored->list)
                       : cluster_from_names(cluster, stored->members, stored->n_members)) ||
        stored->n_members != cluster->count || cluster_find(cluster, stored->name) < 0)
        return false;
    cluster->self = (unsigned)cluster_find(cluster, stored->name);
    if (stored->n_founders)
        cluster->id = stored->founders[0];
    identity->id = stored->id;
    for (size_t i = 0; i < stored->n_founders; i++)
        identity->lineage.founders[i] = stored->founders[i];
    lineage_unpack_recoveries(&identity->lineage, stored->recoveries);
    identity->state = (FolderState)stored->state;
    identity->is_removed = stored->is_removed;
    identity->has_trust = stored->has_trust;
    return true;
}

static bool parse_identity(LogFolder *folder, const char *sealed, size_t size, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) packed = seal_check(&folder_format, sealed, size, &cause) ? seal_open(sealed, size, NULL) : NULL;
    scoped_message Pb__LogIdentity *stored = packed ? message_unpack(&pb__log_identity__descriptor, packed) : NULL;

    if (g_error_matches(cause, SEAL_ERROR, SEAL_ERROR_NEWER)) {
        g_prefix_error(&cause, "it ");
        return refuse(folder, error, cause->message, "run the newer qsmd that wrote it");
    }
    if (!stored || !unpack_identity(stored, &folder->identity))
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

static GBytes *pack_identity(LogIdentity identity)
{
    Pb__LogIdentity stored = PB__LOG_IDENTITY__INIT;
    Pb__LogRecoveries recoveries = lineage_pack_recoveries(&identity.lineage);
    ClusterRecord list;

    cluster_record_init(&list, &identity.cluster);
    stored.name = list.names[identity.cluster.self];
    stored.members = list.names;
    stored.n_members = identity.cluster.count;
    stored.list = &list.members;
    stored.id = identity.id;
    stored.founders = identity.lineage.founders;
    stored.n_founders = lineage_count_founders(&identity.lineage);
    stored.recoveries = &recoveries;
    stored.state = identity.state;
    stored.is_removed = identity.is_removed;
    stored.has_trust = identity.has_trust;
    g_autoptr(GBytes) packed = message_pack(&stored.base);
    return seal(identity.cluster.revision || identity.is_removed ? &folder_format : &founders_format, packed);
}

static bool save_identity(LogStore *store, const LogIdentity *identity, GError **error)
{
    LogFolder *folder = (LogFolder *)store;
    g_autoptr(GBytes) sealed = pack_identity(*identity);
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
    folder->identity = *identity;
    return true;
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

static bool erase_files(const char *path)
{
    g_autoptr(GDir) files = g_dir_open(path, 0, NULL);

    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *file = g_build_filename(path, name, NULL);

        if (g_unlink(file) != 0)
            return false;
    }
    return files != NULL || errno == ENOENT;
}

/* Only the last log that held anything is kept. The sync keeps it from coming back under the new id. */
static bool move_log_aside(const LogFolder *folder)
{
    if (g_rmdir(folder->log_path) == 0 || errno == ENOENT)
        return true;
    return erase_files(folder->discarded_path) && g_rename(folder->log_path, folder->discarded_path) == 0 &&
           fsync(folder->fd) == 0;
}

static bool open_disk(LogStore *store, struct raft_io *disk, uint64_t id, bool erase, GError **error)
{
    LogFolder *folder = (LogFolder *)store;

    if ((erase && !move_log_aside(folder)) || g_mkdir_with_parents(folder->log_path, 0700) != 0 ||
        faccessat(AT_FDCWD, folder->log_path, W_OK, AT_EACCESS) != 0)
        return refuse(folder, error, g_strerror(errno), "check the disk, and who owns the folder's files");
    return backend_open(&folder->backend, disk, folder->log_path, id, error);
}

/* The temporary folder may be on the same disk. The other two are in memory. */
static bool read_disk(LogStore *store, uint64_t id, LogContents *contents, GError **error)
{
    const char *const places[] = {g_get_tmp_dir(), "/dev/shm", "/run"};
    bool is_read = false;

    for (size_t i = 0; !is_read && i < G_N_ELEMENTS(places); i++) {
        GError **first_error = i ? NULL : error;
        char *copy = folder_copy_new(((LogFolder *)store)->path, places[i], first_error);
        g_autofree char *log = copy ? g_build_filename(copy, "raft", NULL) : NULL;

        is_read = copy && backend_read(log, id, contents, first_error);
        g_clear_pointer(&copy, folder_copy_free);
    }
    if (is_read)
        g_clear_error(error);
    return is_read;
}

static void release_disk(LogStore *store G_GNUC_UNUSED, struct raft_io *disk)
{
    raft_uv_close(disk);
}

static void run_job(LogStore *store, void (*work)(void *data), void (*done)(void *data), void *data)
{
    backend_run_job(&((LogFolder *)store)->backend, work, done, data);
}

LogStore *log_folder_store(LogFolder *folder, uv_loop_t *log_loop)
{
    folder->backend.loop = log_loop;
    folder->store = (LogStore){.name = folder->shown_path,
                               .load_identity = load_identity,
                               .save_identity = save_identity,
                               .save_mark = save_mark,
                               .load_mark = load_mark,
                               .random = get_random,
                               .open_disk = open_disk,
                               .release_disk = release_disk,
                               .read_disk = read_disk,
                               .run_job = run_job};
    return &folder->store;
}
