/* rig.h: members with real folders and real links, all on one loop. Their state is the entries that they applied. */
#pragma once
#include "peer/peers.h"
#include "raft/folder.h"
#include "raft/store.h"
#include "unit/peer/loopback.h"

enum { RIG_MEMBERS = 3 };

typedef struct Rig Rig;

typedef struct {
    const Rig *rig;
    char *path;
    LogFolder *folder;
    LogStore *store;
    Peers *peers;
    Consensus *consensus;
    uv_timer_t timer;
    LogStatus status;
    GByteArray *state;
    unsigned restores, captures;
    bool is_closing;
} RigMember;

struct Rig {
    uv_loop_t loop;
    uv_timer_t tick;
    char *path;
    unsigned count, snapshot_entries;
    int64_t check_ms;
    bool may_downgrade;
    RigMember members[RIG_MEMBERS];
};

int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

void rig_start(Rig *rig, unsigned member);
void rig_start_all(Rig *rig); /* And settles. */
void rig_stop(Rig *rig, unsigned member);
void rig_stop_all(Rig *rig);
void rig_wake(RigMember *member);

void rig_convert(Rig *rig, bool may_downgrade); /* Until each running member has only the files of that format. */
/* The last file of the member that matches, or "". The result lasts until the next call. */
const char *rig_find_file(const Rig *rig, unsigned member, const char *pattern);

/* Waits until the members whose log runs are voters, follow one leader and have applied the same. Returns the leader.
 */
unsigned rig_settle(Rig *rig);
/* Adds `size` bytes that do not compress, proposing again when in doubt, and settles. */
void rig_commit(Rig *rig, unsigned member, size_t size);
