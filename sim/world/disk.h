/* world/disk.h: a member's data folder, in memory. It outlives the processes that use it. */
#pragma once
#include "ha/log/store.h"
#include "world/agenda.h"

typedef struct Disk Disk;

typedef enum {
    DISK_WORKING,
    DISK_FULL,   /* Writes wait until there is room again. */
    DISK_BROKEN, /* Writes fail. */
} DiskHealth;

Disk *disk_new(Agenda *agenda);
void disk_free(Disk *disk);

/* For one process at a time, whose `actor` its completions belong to. */
LogStore *disk_attach(Disk *disk, Actor *actor);
/* The process is gone. Some of its unfinished writes, in order, have reached the disk, and nothing more will.
 * The store goes on answering, from disk_drain(), so that what the process had in memory can be closed and freed. */
void disk_detach(Disk *disk);
bool disk_drain(Disk *disk); /* Completes one request. False if there is none. */

void disk_set_health(Disk *disk, DiskHealth health);
void disk_set_sync_us(Disk *disk, int sync_us);
uint64_t disk_writes(const Disk *disk);
uint64_t disk_bytes(const Disk *disk); /* Of the entries and the snapshot that it holds. */

typedef struct {
    raft_index index, configuration_index; /* 0 if there is none. */
} DiskSnapshot;
DiskSnapshot disk_snapshot(const Disk *disk);

/* While no process has it. */
void disk_wipe(Disk *disk);
void disk_copy(Disk *to, const Disk *from);
bool disk_damage_snapshot(Disk *disk); /* False if it has none. */
void disk_damage_log(Disk *disk);
