/* probe.h: fabprobe judges a fabric from a host's point of view, through libibumad alone. It shares no code with the
 * product, so that the two cannot share a mistake. One run does one verb on one thread, and prints JSON. */
#pragma once
#include <glib.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <inttypes.h>
#include <stdbool.h>

enum { WINDOW = 32 }; /* Requests on the wire. */
enum { SMP_DATA = 64, MAX_HOPS = 64, FIRST_MLID = 0xc000 };

#define GUID_JSON "\"0x%016" PRIx64 "\""

typedef struct {
    uint8_t hops, ports[MAX_HOPS];
} Path;

typedef struct {
    int peer, peer_port; /* peer is -1 without a link. */
    int channel;         /* Index of the outgoing direction of the link. */
    uint64_t guid;       /* Of an end port. */
    uint8_t info[SMP_DATA];
} Port;

typedef struct {
    uint64_t guid;
    bool is_switch, is_host; /* A switch's built-in aggregation node is neither. */
    int port_count, lft_top;
    Path path;
    Port *ports; /* 0..port_count */
    uint8_t *lft;
} Node;

/* A switch's port 0 or a host's port. */
typedef struct {
    uint64_t guid;
    int node, port, lid;
    Path path;
} Endpoint;

typedef struct {
    Node *nodes;    /* The probe's own comes first. */
    Endpoint *ends; /* By GUID. */
    int node_count, end_count, channel_count, own_port;
    int mute_links; /* Links that are up, but behind which nothing answers. */
    uint64_t pkey_digest, mft_digest;
} Fabric;

double now(void);
uint64_t digest(uint64_t seed, const void *data, size_t size);
int field(uint8_t *attribute, enum MAD_FIELDS name);

void wire_open(void);
/* Copies the attribute for `count` modifiers in a row to `data`, 64 bytes each; false if one has no good answer. */
bool smp_get(const Path *path, uint16_t attribute, uint32_t modifier, uint32_t count, uint8_t *data);
void smp_must_get(const Path *path, uint16_t attribute, uint32_t modifier, uint32_t count, uint8_t *data);
void sa_send(int sm_lid, uint32_t tid, uint8_t method, uint16_t attribute, uint64_t mask, const void *record,
             size_t size);
/* The next answer, valid until the next call; NULL if none came or the request was lost. */
const struct umad_sa_packet *sa_receive(int timeout_ms);

Fabric *fabric_discover(void); /* Once in a run. The result lasts until its end. */
void fabric_read_tables(Fabric *fabric);

/* The verbs. Each returns the exit status. */
int run_check(int unused);
int run_lids(int unused);
int run_reach(int mlid);
int run_local(int unused);
int run_sm_state(int unused);
int run_path(int unused);
int run_paths(int count);
int run_watch(int seconds);
int run_join_broadcast(int pkey);
int run_join_group(int id);
int run_leave_group(int id);
int run_has_group(int id);
int run_add_service(int id);
int run_churn_services(int count);
int run_has_service(int id);
