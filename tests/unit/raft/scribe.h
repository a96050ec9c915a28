/* scribe.h: makes random changes to one data folder, as a member would, and knows what the folder must hold. */
#pragma once
#include "world/disk.h"

typedef struct {
    uint64_t id;
    bool is_formed, has_trust;
    Ballot ballot;
    raft_index snapshot_index, first_index;
    uint64_t snapshot_hash;
    unsigned count;
    uint64_t hashes[256]; /* Of the entries. */
} Holdings;

typedef struct {
    Agenda *agenda;
    Disk *disk;
    Actor actor;
    GRand *random;
    bool has_large_snapshots;
    LogStore *store;
    Storage *storage;  /* NULL while it is closed. */
    Holdings held;     /* What was acknowledged. */
    Holdings proposed; /* The same, with a change that failed. */
    char complaint[100];
} Scribe;

Scribe *scribe_new(uint32_t seed, uint32_t luck); /* The first gives the changes, and the second the disk's chance. */
void scribe_free(Scribe *scribe);

/* These two are false if a call failed. The first sets `complaint` if the folder holds neither of the above. */
bool scribe_open(Scribe *scribe);
bool scribe_change(Scribe *scribe);
void scribe_check_salvage(Scribe *scribe); /* The same complaint, of a log that is only read. */
void scribe_kill(Scribe *scribe, bool loses_power);
