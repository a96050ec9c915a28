#include "world/disk.h"

#include <errno.h>

#include "raft/folder.h"
#include "raft/identity_file.h"
#include "raft/sqlite_log.h"

typedef struct {
    void (*work)(void *data), (*done)(void *data);
    void *data;
} Job;

struct Disk {
    Agenda *agenda;
    FileSystem *files;
    char *path, *log_path;
    LogFolder *folder; /* Of the last process. */
    LogStore *store;
    Actor *actor; /* NULL while it is detached. */
    DiskHealth health;
    int sync_us;
    GQueue jobs;
    bool is_planned;
};

static const char *const log_files[] = {"data/raft/log.db", "data/raft/log.db-wal"};

static void work_on_first(Disk *disk)
{
    Job *job = g_queue_peek_head(&disk->jobs);

    if (job && job->work)
        job->work(job->data);
    if (job)
        job->work = NULL;
}

bool disk_drain(Disk *disk)
{
    work_on_first(disk);
    g_autofree Job *job = g_queue_pop_head(&disk->jobs);

    if (job)
        job->done(job->data);
    return job != NULL;
}

static void plan_next(Disk *disk);

static void on_due(void *target, void *data G_GNUC_UNUSED)
{
    Disk *disk = target;

    disk->is_planned = false;
    if (disk->health == DISK_STALLED)
        return;
    work_on_first(disk);
    if (!files_is_stalled(disk->files) && !files_is_killed(disk->files)) {
        disk_drain(disk);
        plan_next(disk);
    }
}

static void plan_next(Disk *disk)
{
    if (disk->is_planned || !disk->actor || !disk->jobs.length)
        return;
    disk->is_planned = true;
    agenda_plan(disk->agenda, agenda_now(disk->agenda) + agenda_random(disk->agenda, disk->sync_us / 2, disk->sync_us),
                (Event){on_due, disk, .actor = disk->actor});
}

static void run_job(LogStore *store, void (*work)(void *data), void (*done)(void *data), void *data)
{
    Disk *disk = store->world;

    g_queue_push_tail(&disk->jobs, g_memdup2(&(Job){work, done, data}, sizeof(Job)));
    plan_next(disk);
}

static uint64_t draw(LogStore *store)
{
    Agenda *agenda = ((Disk *)store->world)->agenda;
    uint64_t high = (uint64_t)agenda_random(agenda, 0, INT32_MAX - 1);

    return high << 31 | (uint64_t)agenda_random(agenda, 0, INT32_MAX - 1);
}

Disk *disk_new(Agenda *agenda)
{
    Disk *disk = g_new(Disk, 1);

    *disk = (Disk){agenda, files_new(agenda), .sync_us = US_PER_MS};
    disk->path = g_build_filename(files_path(disk->files), "data", NULL);
    disk->log_path = g_build_filename(disk->path, "raft", NULL);
    return disk;
}

void disk_free(Disk *disk)
{
    g_clear_pointer(&disk->folder, log_folder_free);
    files_free(disk->files);
    g_free(disk->log_path);
    g_free(disk->path);
    g_free(disk);
}

FileSystem *disk_files(Disk *disk)
{
    return disk->files;
}

LogStore *disk_attach(Disk *disk, Actor *actor, Cluster *cluster)
{
    g_autoptr(GError) error = NULL;

    g_clear_pointer(&disk->folder, log_folder_free);
    g_assert(files_are_closed(disk->files));
    files_set_killed(disk->files, false);
    disk->folder = log_folder_open(disk->path, cluster, &error);
    if (!disk->folder) {
        g_message("%s", error->message);
        return NULL;
    }
    *cluster = *log_folder_cluster(disk->folder);
    disk->actor = actor;
    disk->is_planned = false;
    disk->store = log_folder_store(disk->folder, NULL);
    disk->store->name = "the simulated folder";
    disk->store->world = disk;
    disk->store->random = draw;
    disk->store->run_job = run_job;
    disk->store->keeps_format = true;
    return disk->store;
}

void disk_detach(Disk *disk)
{
    enum { CALLS_OF_A_COMMIT = 12 };

    if (disk->actor && disk->jobs.length > 0 && disk->health == DISK_WORKING && !files_is_killed(disk->files)) {
        uint64_t call = files_calls(disk->files) + (uint64_t)agenda_random(disk->agenda, 0, CALLS_OF_A_COMMIT);

        files_set_fault(disk->files, (FileFault){FAULT_KILL, .call = call});
        work_on_first(disk);
        disk_set_health(disk, DISK_WORKING);
    }
    files_set_killed(disk->files, true);
    disk->actor = NULL;
}

void disk_lose_power(Disk *disk)
{
    files_lose_power(disk->files);
}

void disk_set_health(Disk *disk, DiskHealth health)
{
    static const FileFault faults[] = {[DISK_FULL] = {FAULT_FOR_GOOD, 0, ENOSPC, CALLS_THAT_NEED_ROOM},
                                       [DISK_BROKEN] = {FAULT_FOR_GOOD, 0, EIO, CALLS_THAT_CHANGE}};

    disk->health = health;
    files_set_fault(disk->files, faults[health]);
    plan_next(disk);
}

void disk_set_sync_us(Disk *disk, int sync_us)
{
    disk->sync_us = sync_us;
}

LogIdentity disk_identity(Disk *disk)
{
    const GByteArray *sealed = files_contents(disk->files, "data/identity");
    LogIdentity identity = {0};

    if (sealed)
        identity_unpack(sealed->data, sealed->len, &identity, NULL);
    return identity;
}

bool disk_read_log(Disk *disk, LogContents *contents)
{
    files_set_observing(disk->files, true);
    bool is_read = sqlite_log_read(disk->log_path, contents, NULL);

    files_set_observing(disk->files, false);
    return is_read;
}

uint64_t disk_bytes(Disk *disk)
{
    g_auto(LogContents) contents = {0};
    uint64_t bytes =
        disk_read_log(disk, &contents) && contents.snapshot.data ? g_bytes_get_size(contents.snapshot.data) : 0;

    for (unsigned i = 0; i < log_contents_count(&contents); i++)
        bytes += log_contents_entry(&contents, i)->buf.len;
    return bytes;
}

uint64_t disk_writes(const Disk *disk)
{
    return files_changes(disk->files);
}

DiskSnapshot disk_snapshot(Disk *disk)
{
    g_auto(LogContents) contents = {0};

    disk_read_log(disk, &contents);
    return (DiskSnapshot){contents.snapshot.index, contents.snapshot.configuration_index};
}

/* Flips a bit in every copy of these bytes that the files hold. */
static void damage(Disk *disk, const void *bytes, size_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(log_files); i++) {
        GByteArray *file = files_contents(disk->files, log_files[i]);

        for (uint8_t *at = file->data; at && (at = memmem(at, (size_t)(file->data + file->len - at), bytes, size));)
            at[size - 1] ^= 0x10;
        files_settle(disk->files, log_files[i]);
    }
}

bool disk_damage_snapshot(Disk *disk)
{
    enum { MAGIC_AND_HASH_BYTES = 16 };
    g_auto(LogContents) contents = {0};

    if (!disk_read_log(disk, &contents) || !contents.snapshot.data)
        return false;
    damage(disk, g_bytes_get_data(contents.snapshot.data, NULL), MAGIC_AND_HASH_BYTES);
    return true;
}

void disk_damage_log(Disk *disk)
{
    if (files_contents(disk->files, log_files[1]))
        damage(disk, "TABLE entries", strlen("TABLE entries"));
}

void disk_wipe(Disk *disk)
{
    files_erase(disk->files);
}

void disk_copy(Disk *to, const Disk *from)
{
    files_copy(to->files, from->files);
}
