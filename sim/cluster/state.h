/* cluster/state.h: the state of a Sim. Private to this folder. */
#pragma once
#include "cluster/sim.h"
#include "fabric/client.h"
#include "fabric/foreign.h"
#include "member/wiring.h"

typedef struct Process Process;

typedef struct {
    Process *process;
    MemberThread which;
    bool is_planned, is_hung;
    int64_t timer_us;
} Thread;

/* A member's host, and the run of qsmd on it. */
struct Process {
    MadDevice device; /* First, so that the device is the process. */
    Sim *sim;
    unsigned index;
    const char *name;
    Options *options;
    Disk *disk;
    FabPort *port; /* NULL for a witness. */
    bool is_off, is_spare, has_wrong_key;
    Heritage heritage;
    const char *files;              /* Its partitions.conf, or NULL for the built-in one. */
    int64_t clock_us, clock_set_us; /* Its clock, at that moment of virtual time. */
    int drift_ppm;
    uint64_t sets;
    uint64_t overtaken_tenure; /* That it was writing in when another member last wrote. */

    Member *member; /* NULL while it is not running. */
    Actor actor;
    Thread threads[THREADS];
    FabProcess *fab_process;
    FabClient *client;
    uint32_t agents[UINT8_MAX + 1]; /* By MAD class. */
    bool is_dying, has_stopped;
    Cluster cluster;
    /* By the index of the other process. */
    bool is_connected[CLUSTER_MAX_MEMBERS];
    int seats[CLUSTER_MAX_MEMBERS]; /* -1 without a link. */
    bool is_redial_planned;

    /* From its exec until the story starts the next run. */
    bool is_restarting;
    Pb__Restart__Role handed_over;
    FabClient *kept_client;
};

typedef enum { JOIN_UNUSED, JOIN_ASKED, JOIN_HELD_OVER, JOIN_COMMITTED, JOIN_OVER } JoinFate;

typedef struct {
    SimPartition partitions[SIM_PARTITIONS];
} Tenants;

typedef struct {
    bool is_known;
    int index;
    uint64_t log_position; /* Of the master under which it was first seen. */
} KeyPlace;

struct Sim {
    SimSetup setup;
    Agenda *agenda;
    Fab *fab;
    Ethernet *ethernet;
    Process processes[CLUSTER_MAX_MEMBERS];
    Disk *spare_disk;
    GPtrArray *hosts;
    FabForeignSm *stranger;
    bool is_stranger_deaf; /* To the cluster's SMInfo. */

    const char *speaker; /* Whose log lines these are, or NULL to drop them. */
    GPtrArray *trace;
    uint64_t fingerprint;
    char *failure;

    /* Operators. */
    uint64_t last_client, awaited_client, tenants_client;
    Process *tenants_process;
    Pb__Reply *reply;
    int tenants_status;
    GArray *policies; /* Tenants: the last that was acknowledged, and all that were asked for since. */

    /* The checks. */
    Process *writer;
    uint64_t writer_term;
    int64_t apart_until_us; /* Members could not reach each other, so the promises about one writer rest. */
    int64_t rebooted_us;    /* When a switch last came back. */
    unsigned breaches_seen;
    uint64_t pkey_sets;
    bool has_lone_founder; /* One has written keys before any sweep was committed, so the next may find them odd. */
    bool has_committed_sweep;
    bool is_apart, may_change_lids, has_committed_lids, has_new_tables;
    int64_t overtaken_until_us, bounced_us;
    bool has_unrecorded_routes;
    GHashTable *lids, *lid_owners, *pkeys; /* By port, by LID, by port. */
    GHashTable *rebooted;                  /* The nodes that have lost power. */
    GHashTable *held_over_lids; /* The ports whose LIDs came from a master with no quorum, and are in no log. */
    GHashTable *secrets;        /* The port that each M_Key was given to, and NULL for an SM_Key. */
    KeyPlace places[SIM_MAX_HOSTS][SIM_PARTITIONS];
    JoinFate joins[SIM_MAX_HOSTS][SIM_GROUPS];
};

Options *sim_parse_options(const Sim *sim, unsigned index,
                           unsigned listed);                    /* It lists itself, and the first so many. */
Process *process_find(Sim *sim, const char *name);              /* NULL for a host that is no member's. */
const Process *process_on(const Sim *sim, const FabNode *node); /* Likewise. */
int64_t process_now_ms(const Process *process);
const Pb__Heartbeat *process_heartbeat(const Process *process); /* NULL if it is not running. */
void process_end(Process *process, bool says_goodbye);

void links_attach(Process *process);
void links_send(void *process, unsigned seat, uint8_t channel, GBytes *message);
void links_set_cluster(void *process, const Cluster *cluster);

void adapter_open(Process *process);
void adapter_init(Process *process);
void adapter_reopen_issm(void *process);

void trace_begin(Sim *sim);
void trace_end(Sim *sim);
void trace_mix(Sim *sim, const void *data, size_t size);

void operator_end_expected_hold(Sim *sim);
void operator_take_reply(void *process, uint64_t client, GBytes *reply);
uint64_t operator_submit(Process *process, Pb__Request *request); /* Returns the client's number. */
int host_number(const Sim *sim, const FabPort *port);             /* -1 if it is no host's. */
void group_mgid(unsigned group, uint8_t mgid[16]);
Gid gid_of_bytes(const uint8_t bytes[16]);

void tenants_begin(Sim *sim);
GPtrArray *operator_first_partitions(const Process *process);
uint16_t tenant_pkey(unsigned number);
uint16_t tenants_key(const Tenants *tenants, unsigned host, unsigned number); /* 0 if the host is no member. */
unsigned tenants_for_index0(const Tenants *tenants, unsigned host); /* A bit for each partition that may be there. */
bool tenants_allow(const Sim *sim, const FabPort *port, uint16_t pkey);
bool tenants_surely_isolate(const Sim *sim); /* Whichever of the changes that were asked for have landed. */

void secrets_begin(Sim *sim);
void secrets_end(Sim *sim);
void secrets_learn(Sim *sim, uint64_t key, const FabPort *owner);
void secrets_check_arrival(Sim *sim, const Process *sender, const FabPort *port, const uint8_t *mad, size_t length);

void indexes_follow_policy(Sim *sim);
void indexes_check(Sim *sim, const Process *master, unsigned host);

/* Each returns NULL, or a sentence that the caller frees. The last takes time: the hosts, by bit, ask for paths. */
char *beliefs_find_false(const Process *master, const FabPort *port);
char *beliefs_find_lack(const Sim *sim, const Tenants *policy, unsigned host);
char *beliefs_try_pairs(Sim *sim, const Tenants *policy, uint64_t hosts);

void checks_begin(Sim *sim);
void checks_end(Sim *sim);
void check_send(Process *process, const MadBuffer *mad);
void check_step(Sim *sim);
void checks_review_reach(Sim *sim);
void checks_forget_lid(Sim *sim, FabPort *port);
void checks_note_power_loss(Sim *sim, FabPort *port);
/* NULL, or what is not yet as it should be once faults have stopped. The caller frees it. */
char *unsettled_reason(Sim *sim);
