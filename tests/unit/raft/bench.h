/* bench.h: three or five Consensus on virtual time, with nothing above them but a hash of what each has applied.
 * Every entry and snapshot that a member applies is checked against what the others applied at that index. */
#pragma once
#include "consensus.pb-c.h"
#include "raft/store.h"
#include "unit/testing.h"
#include "world/disk.h"
#include "world/ethernet.h"

enum { BENCH_MEMBERS = 5, BENCH_PATIENCE_MS = 60000 };

typedef struct Bench Bench;

typedef struct {
    uint64_t hash, index, serial; /* Of all the entries so far; of the last; the highest. */
} BenchState;

typedef struct {
    Bench *bench;
    unsigned index;
    Disk *disk;
    LogStore *store;
    Actor actor;
    Consensus *consensus; /* NULL while it is dead. */
    int64_t run_ms;
    LogStatus status;
    BenchState state;
    unsigned resets, snapshots_received, crashes;
    uint64_t fatal_serial; /* The entry on which its state machine crashes, or 0. */
    bool is_dying;
} BenchMember;

typedef struct {
    uint32_t seed;
    unsigned count, disabled_defences;
    unsigned snapshot_entries; /* 0 for a few. */
} BenchOptions;

struct Bench {
    BenchOptions options;
    unsigned count;
    Agenda *agenda;
    Ethernet *ethernet;
    BenchMember members[BENCH_MEMBERS];
    uint64_t serial;       /* Of the last entry proposed. */
    GHashTable *histories; /* For each lineage, the BenchState after each entry. */
    /* Sees each message of Raft as it arrives, and may change it. False loses it. */
    bool (*tap)(Bench *bench, unsigned to, Pb__LogRpc *rpc);
    void *user;
};

Bench *bench_new(BenchOptions options); /* All are started. */
void bench_free(Bench *bench);
void bench_fail(const Bench *bench, const char *format, ...) G_GNUC_PRINTF(2, 3) G_GNUC_NORETURN;
#define BENCH_CHECK(bench, condition) ((condition) ? (void)0 : bench_fail(bench, "line %d: %s", __LINE__, #condition))

int64_t bench_now_ms(const Bench *bench);
void bench_step(Bench *bench, int64_t limit_ms); /* One event, or on to the limit. */
void bench_run_ms(Bench *bench, int64_t ms);
#define BENCH_AWAIT(bench, condition)                                                                                  \
    for (int64_t limit_ms = bench_now_ms(bench) + BENCH_PATIENCE_MS; !(condition); bench_step(bench, limit_ms))        \
        if (bench_now_ms(bench) >= limit_ms)                                                                           \
    bench_fail(bench, "line %d: never came true: %s", __LINE__, #condition)

void bench_start(Bench *bench, unsigned member);
void bench_kill(Bench *bench, unsigned member, bool says_goodbye);
void bench_freeze(Bench *bench, unsigned member, bool is_frozen);
void bench_cut(Bench *bench, unsigned a, unsigned b, bool is_cut); /* Both ways. */
void bench_isolate(Bench *bench, unsigned member, bool is_cut);
void bench_wake(BenchMember *member); /* After a call into its Consensus. */

LogIdentity bench_identity(const BenchMember *member);
GArray *bench_history(BenchMember *member); /* Of its lineage. */

/* steps.c */
bool bench_votes(const BenchMember *member);
int bench_leader(const Bench *bench);                        /* The live one of the highest term, or -1. */
void bench_propose(Bench *bench, unsigned member);           /* One entry, which may be lost. */
void bench_commit(Bench *bench, unsigned member, int count); /* Until that member has applied them. */
/* Until every live member votes, has no problem and has applied a new entry. Returns the leader. */
unsigned bench_settle(Bench *bench);
void bench_wipe(Bench *bench, unsigned member);          /* And restarts it. */
void bench_yield(Bench *bench, unsigned heir);           /* Until it leads. */
bool bench_recover(Bench *bench, unsigned member);       /* False if it refuses. */
void bench_recover_alone(Bench *bench, unsigned member); /* Kills the others, and waits until it leads. */

/* Random faults for a while, and then none: all must come back, with all that was ever applied. */
void bench_run_chaos(Bench *bench);
