/* rig.h: one sweep at a time on the strict model, on virtual time, with a log that commits at once.
 * Hosts are sm1, h1, h2, ...; in "ft2 4" leafN has two of them on its ports 1 and 2. */
#pragma once
#include "unit/testing.h"

#include "fabric/client.h"
#include "fabric/faults.h"
#include "fabric/inspect.h"
#include "model/policy.h"
#include "sm/sm.h"

typedef struct {
    FabPort *entry;
    uint16_t attribute;
    uint32_t modifier;
    SmpData data;
} SetRecord;

typedef struct {
    MadDevice device;
    Fab *fab;
    DbView *view;
    FabricOptions options; /* For the next rig_set_policy(). */
    uint64_t revision, fence_token, commits;
    GArray *sets; /* SetRecord, since the last rig_start() or rig_set_policy(). */
    FabricReport *report;
    GString *log;

    /* The master. */
    FabProcess *process;
    FabClient *client;
    uint32_t agent;
    Vl15 *vl15;
    Sm *sm;
    bool has_commit;
} Rig;

int rig_setup(void **state);    /* "ft2 4" */
int rig_teardown(void **state); /* Fails if a rule of the model was broken. */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
void rig_use_shape(Rig *rig, const char *shape);
void rig_limit(Rig *rig, const char *node, const char *assignment);

/* `format` gives a partitions file. */
void rig_set_policy(Rig *rig, const char *format, ...) G_GNUC_PRINTF(2, 3);
void rig_forget_all(Rig *rig);                           /* Kills the master, and empties the database. */
void rig_start(Rig *rig, const char *host, SmDuty duty); /* The master before it is killed. */

void rig_run_ms(Rig *rig, int64_t ms);
void rig_run_sets(Rig *rig, unsigned count); /* Until `sets` has so many. */
void rig_await_policy(Rig *rig);             /* Until the report says that the fabric has it. */

FabPort *rig_port(const Rig *rig, const char *node);
uint64_t rig_guid(const Rig *rig, const char *node);
unsigned rig_count_sets(const Rig *rig, uint16_t attribute);
bool rig_has_fault(const Rig *rig, const char *node, const char *words);
/* As "0:ffff 2:8001". */
void assert_keys(const FabPort *port, const char *expected);
