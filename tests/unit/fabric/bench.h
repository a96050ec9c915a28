/* bench.h: a small fabric, and programs on it that send one MAD at a time.
 *
 *     sm1 --1 s1 3----3 s2 1-- h2        s2 has an enhanced port 0. h1 has two ports.
 *   h1[1] --2 4         4  2-- h1[2]
 *             4-- s3 ---3
 *                 1-- gateway (a router)
 */
#pragma once
#include "unit/testing.h"

#include "fabric/breach.h"
#include "fabric/faults.h"
#include "fabric/inspect.h"
#include "fabric/wire.h"

#include <errno.h>
#include <string.h>

enum { LID_SM1 = 1, LID_H1, LID_H1_PORT2, LID_H2, LID_GATEWAY, LID_S1, LID_S2, LID_S3 }; /* From bring_up. */
enum { NO_ANSWER = -1, TIMEOUT_MS = 50 };

typedef struct {
    struct ib_user_mad umad;
    uint8_t mad[1024];
    size_t length;
} Mad;

typedef struct {
    FabProcess *process;
    FabClient *client;
    FabPort *port;
    uint32_t directed, routed, sa;
    GArray *inbox; /* Of Mad. */
    bool is_removed;
} Program;

typedef struct {
    Fab *fab;
    Program *sm; /* On sm1, with the three agents of an SM. */
    GPtrArray *programs;
    uint32_t last_tid;
    uint64_t mkey;                /* For each SMP. */
    uint8_t data[SMP_DATA_BYTES]; /* What `set` sends, and the last answer. */
} Bench;

int bench_new(void **state);
int bench_new_up(void **state);
int bench_free(void **state);
#define COLD(test) cmocka_unit_test_setup_teardown(test, bench_new, bench_free)
#define UP(test) cmocka_unit_test_setup_teardown(test, bench_new_up, bench_free)

void bench_replace_fabric(Bench *bench, const char *text); /* It must have an sm1. */
FabNode *node(const Bench *bench, const char *name);
FabPort *port(const Bench *bench, const char *name, unsigned number);
void limit(Bench *bench, const char *name, const char *assignment);
void run_ms(Bench *bench, int64_t ms);

Program *program_open(Bench *bench, FabPort *at, bool is_sm);
void program_register(Program *program, bool is_sm);
int send_mad(Program *program, const Mad *mad);
bool take(Program *program, Mad *mad);      /* The oldest MAD that it has received. */
Mad expect(Bench *bench, Program *program); /* Waits up to a minute for one. */

/* Requests that keep every rule. */
Mad directed(Bench *bench, const FabPort *to, uint8_t method, uint16_t attribute, uint32_t modifier);
Mad sa_request(Bench *bench, const Program *from, uint8_t method, uint16_t attribute);
Mad reply_to(const Mad *request);

/* From sm1. They return the status or NO_ANSWER, and leave the answer in `data`. */
int ask(Bench *bench, const Mad *request);
int get(Bench *bench, const FabPort *to, uint16_t attribute, uint32_t modifier);
int set(Bench *bench, const FabPort *to, uint16_t attribute, uint32_t modifier);
void prepare_port_info(Bench *bench, const FabPort *to); /* A Get, with 0 in the states. */
int set_port(Bench *bench, const FabPort *to, enum MAD_FIELDS name, uint32_t value);
int set_switch(Bench *bench, const char *name, enum MAD_FIELDS field_name, uint32_t value);
void set_route(Bench *bench, const char *name, uint16_t lid, uint8_t out);
void set_multicast(Bench *bench, const char *name, uint16_t ports); /* For MLID 0xC000. */
int set_pkeys(Bench *bench, const FabPort *to, uint16_t first, uint16_t second);

void assign_lids(Bench *bench);
void write_routes(Bench *bench);
void step_links(Bench *bench, FabPortState state);
void bring_up(Bench *bench);

/* The one breach so far is of this rule, and its sentence has these words. It is then forgiven. */
void assert_breach(Bench *bench, FabRule rule, const char *words);
