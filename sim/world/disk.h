/* world/disk.h: a member's data folder on a simulated file system, with a worker on virtual time. The store is the
 * product's own. The folder outlives the processes that use it. */
#pragma once
#include "raft/store.h"
#include "world/files.h"

typedef struct Disk Disk;

typedef enum {
    DISK_WORKING,
    DISK_STALLED, /* The worker waits. What the log's own thread writes gets through. */
    DISK_FULL,    /* Writes fail with ENOSPC. */
    DISK_BROKEN,  /* Writes and syncs fail with EIO. */
} DiskHealth;

Disk *disk_new(Agenda *agenda);
void disk_free(Disk *disk);
FileSystem *disk_files(Disk *disk);

/* For one process at a time, whose `actor` its completions belong to. `cluster` is from the options, and becomes the
 * list to run with. NULL if the folder is refused. */
LogStore *disk_attach(Disk *disk, Actor *actor, Cluster *cluster);
/* The process is killed, perhaps in the middle of a write. The store goes on answering, from disk_drain(), so that what
 * the process had in memory can be closed and freed. */
void disk_detach(Disk *disk);
bool disk_drain(Disk *disk);      /* Completes one job. False if there is none. */
void disk_lose_power(Disk *disk); /* After disk_detach(). */

void disk_set_health(Disk *disk, DiskHealth health);
void disk_set_sync_us(Disk *disk, int sync_us);

/* What the folder holds. */
LogIdentity disk_identity(Disk *disk);
bool disk_read_log(Disk *disk, LogContents *contents);
uint64_t disk_bytes(Disk *disk); /* Of the entries and the snapshot. */
uint64_t disk_writes(const Disk *disk);

typedef struct {
    raft_index index, configuration_index; /* 0 if there is none. */
} DiskSnapshot;
DiskSnapshot disk_snapshot(Disk *disk);

bool disk_damage_snapshot(Disk *disk); /* False if it has none. */
void disk_damage_log(Disk *disk);
/* While no process has it. */
void disk_wipe(Disk *disk);
void disk_copy(Disk *to, const Disk *from);
