/* rig.h: a subnet administrator on a small fabric, with the device and the log in the test's hands.
 * Requests are written byte by byte, so that the tests check the layouts too.
 *
 * Hosts 1 to 3 are on switch A, hosts 4 to 6 on B, each at the port of its number. Ports 7 and 8 join the switches:
 * A sends to even LIDs by 7 and to odd ones by 8, and B sends by 7. Links run at 40 Gb/s with an MTU of 4096. */
#pragma once
#include <infiniband/umad_sa_mcm.h>

#include "db/groups.h"
#include "model/fabric.h"
#include "sa/sa.h"
#include "unit/testing.h"

#define PREFIX UINT64_C(0xfe80000000000000)
#define BROADCAST ((Gid){0xff12401bffff0000, 0xffffffff})
#define IPV4_GROUP(number) ((Gid){0xff12401bffff0000, number})
#define PLAIN_GROUP(number) ((Gid){0xff12000100000000, number})
#define GUID(host) (UINT64_C(0x1000) + (host))
#define LID(host) ((uint16_t)(4 * (host)))

enum { FIRST_EXTRA = 9, GUID_CAPACITY = 12 };
enum { HOSTS = 6, SWITCH_A = 7, SWITCH_B = 8, SA_KEY = 0x5a, TENANT = 0x10, TENANT_SL = 3, NO_ANSWER = -1 };
enum { GET = 0x01, SET = 0x02, GET_TABLE = 0x12, GET_MULTI = 0x14, DELETE = 0x15 };
enum { CLASS_PORT_INFO = 0x01, INFORM = 0x03, NODE = 0x11, GUIDS = 0x30, SERVICE = 0x31, PATH = 0x35, MEMBER = 0x38 };
enum { NO_RESOURCES = 0x100, INVALID = 0x200, NO_RECORDS = 0x300, TOO_MANY = 0x400, TOO_FEW = 0x600, DENIED = 0x700 };

typedef struct {
    MadDevice device;
    Sa *sa;
    int64_t now_ms;
    uint64_t fence_token, tid;
    DbView *view;
    DbBatch *batch;               /* The one in flight. */
    GPtrArray *answers, *reports; /* Of MadBuffer. */
    unsigned warnings;
    FabricReport *faults; /* As last told. */
    unsigned times_told;

    /* Change these, then call rig_publish(). */
    Fabric *fabric;
    GPtrArray *partitions;
} Rig;

typedef struct {
    unsigned host;
    uint8_t method;
    uint16_t attribute;
    uint64_t mask, sm_key, tid; /* A `tid` of 0 takes a new one. */
    uint32_t modifier;
    uint8_t data[UMAD_LEN_SA_DATA];
} Request;

int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

Port *rig_port(Rig *rig, unsigned host);
Port *rig_switch_port(Rig *rig, unsigned which, unsigned number);
void rig_set_link(Port *port, uint8_t mtu, unsigned lanes); /* Both ends, at 10 Gb/s a lane. */
void rig_set_port_info(Port *port, unsigned offset, unsigned bytes, uint64_t value);
Port *rig_add_hosts(Rig *rig, unsigned count); /* Hosts FIRST_EXTRA and up, with no cable. Returns the last. */
void rig_set_route(Rig *rig, unsigned which, uint16_t lid, uint8_t port);
void rig_set_mlids(Rig *rig, unsigned which, unsigned count);
void rig_set_tenant(Rig *rig, unsigned host, Membership membership);
GroupParameters *rig_broadcast(Rig *rig);
void rig_publish(Rig *rig);
void rig_apply(Rig *rig, DbBatch *batch); /* As another writer would commit it. Takes the batch. */

Sa *rig_standby(Rig *rig);
void rig_take_over(Rig *rig, Sa *standby);
void rig_commit(Rig *rig); /* The batch in flight. */
void rig_settle(Rig *rig); /* Runs and commits until there is nothing to do. */

MadBuffer *rig_encode(Rig *rig, const Request *request);
void rig_send(Rig *rig, const Request *request);
int rig_ask(Rig *rig, const Request *request); /* Settles, and returns the status or NO_ANSWER. */

/* Of the last answer. */
const MadBuffer *rig_answer(const Rig *rig);
unsigned rig_records(const Rig *rig);
uint64_t rig_field(const Rig *rig, unsigned record, unsigned offset, unsigned bytes);

uint64_t get_be(const uint8_t *at, unsigned bytes);
void put_be(uint8_t *at, unsigned bytes, uint64_t value);
void put_gid(uint8_t *at, Gid gid);

Request path_request(unsigned from, unsigned to);                  /* As rdma_cm sends it. */
Request join_request(unsigned host, Gid mgid, uint8_t join_state); /* With all that it takes to create the group. */
Request leave_request(unsigned host, Gid mgid, uint8_t join_state);
Request service_request(unsigned host, uint8_t method, uint64_t id, uint32_t lease_s);
Request alias_request(unsigned host, uint8_t method, unsigned index, uint64_t guid);
Request inform_request(unsigned host, uint16_t trap, bool subscribes); /* For any issuer. */
uint8_t rig_join_state(const Rig *rig, Gid mgid, unsigned host);       /* As it is committed. */
uint16_t rig_mlid(const Rig *rig, Gid mgid);                           /* 0 without such a group. */

#define assert_answer(rig, request, status)                                                                            \
    do {                                                                                                               \
        Request asked = (request);                                                                                     \
        assert_int_equal(rig_ask(rig, &asked), status);                                                                \
    } while (0)
