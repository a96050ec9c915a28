/* cluster/sim.h: a whole cluster and its fabric in one process, on virtual time. The members are the product's own
 * cores with real libraft. One seed gives one run, bit for bit. The promises are checked as it runs, and the first one
 * that is broken stops the clock: from then on nothing runs, and sim_failure() tells why.
 *
 * Members are sm1, sm2, ... with priorities 14, 12, ... The first three are on the hosts of those names. */
#pragma once
#include "fabric/faults.h"
#include "fabric/hosts.h"
#include "fabric/inspect.h"
#include "proto/control.pb-c.h"
#include "world/disk.h"
#include "world/ethernet.h"

typedef struct Sim Sim;

typedef struct {
    uint32_t seed;
    const char *shape;         /* NULL: "ft2 4". */
    unsigned members;          /* 0: three. */
    unsigned founders;         /* 0: all. The rest are spares, whose options list the founders and themselves. */
    bool are_apart;            /* Each is a cluster of one, with no address and no cluster key. */
    bool last_is_witness;      /* It has no adapter. */
    unsigned snapshot_entries; /* 0: as in the daemon. */
    bool no_clients_rereg;     /* The option, which has no flag. */
    bool has_auto_m_key, has_auto_sm_key; /* Likewise. */
    bool ends_expected_holds; /* The operator trusts the policy, if a lone founder's keys have caused a hold. */
    const char *flags;        /* More for qsmd, or NULL. */
} SimSetup;

Sim *sim_new(const SimSetup *setup); /* With Linux hosts, and no member started. One at a time. */
void sim_free(Sim *sim);

const char *sim_failure(const Sim *sim); /* NULL while all is well. */
void sim_fail(Sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);
void sim_print_trace(const Sim *sim); /* With the seed and the failure. */
void sim_note(Sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);
unsigned sim_count_logged(const Sim *sim, const char *text); /* Lines of the trace that have it. */
uint64_t sim_fingerprint(const Sim *sim);                    /* Of every MAD and log line, with its time. */

/* The world. Call sim_fabric_changed() after a fault that may cut ports off. */
Fab *sim_fabric(Sim *sim);
void sim_fabric_changed(Sim *sim);
void sim_note_bounce(Sim *sim); /* A cable is back before an SMP that it lost has run out of retries. */
void sim_reboot_switch(Sim *sim, FabNode *node, int down_ms); /* Returns when it is back. */
void sim_switch_off(Sim *sim, FabNode *node);                 /* A switch, or a host that is no member's. */
void sim_switch_on(Sim *sim, FabNode *node);
Disk *sim_disk(Sim *sim, const char *name);
Disk *sim_spare_disk(Sim *sim);                /* For a backup. */
FabPort *sim_port(Sim *sim, const char *name); /* Of a member or a host. */
int sim_random(Sim *sim, int least, int most);

/* Time. */
int64_t sim_now_ms(const Sim *sim);
void sim_run_ms(Sim *sim, int64_t ms);
bool sim_run_sets(Sim *sim, uint64_t count, int64_t most_ms); /* Until the members have sent so many more Sets. */
/* These fail the run if it does not happen in time, and return how long it took. `name` NULL: any member. */
int64_t sim_await_master(Sim *sim, const char *name, int64_t most_ms); /* It answers the SA, and the subnet is up. */
int64_t sim_await_writer(Sim *sim, const char *name, int64_t most_ms); /* It has sent a Set. */
/* One master, equal digests, complete routes, nothing lost, and hosts that have what the policy gives them. */
int64_t sim_settle(Sim *sim);

/* Members. */
const char *sim_name(const Sim *sim, unsigned member);
const char *sim_master(Sim *sim); /* The only running one that shows MASTER, or NULL. */
const char *sim_sm_state(Sim *sim, const char *name);
bool sim_is_running(Sim *sim, const char *name);
bool sim_is_frozen(Sim *sim, const char *name);
uint64_t sim_sets_sent(Sim *sim, const char *name); /* Over all its runs. NULL: by all. */
uint64_t sim_pkey_sets_sent(const Sim *sim);
uint64_t sim_epoch(Sim *sim, const char *name);

/* Its host is switched on first, if need be. After the command "restart", a member that has stopped running keeps its
 * port open, and this is its new program coming up. One that knows of its removal refuses to start. */
void sim_start(Sim *sim, const char *name);
void sim_start_all(Sim *sim);                                      /* But for spares that have never run. */
int sim_add_member(Sim *sim, const char *asked, const char *name); /* Returns the exit status of `member add`. */
void sim_start_newcomer(Sim *sim, const char *name); /* Unless it runs. Then sees it through its restart in its seat. */
void sim_list_only(Sim *sim, const char *name, unsigned count); /* Its options list itself, and the first so many. */
bool sim_is_recorded_port(Sim *sim, const char *asked, uint64_t guid); /* As a member's, and so as SELF. */
bool sim_is_spare(Sim *sim, const char *name);
void sim_make_spare(Sim *sim,
                    const char *name); /* Wipes one that is not running, and has its options list all hosts. */
void sim_set_wrong_key(Sim *sim, const char *name, bool is_wrong); /* Of the cluster, while it is not running. */
/* As `qsmctl restore`, for that member's next start: a running member's database, or what another was given. */
void sim_take_backup(Sim *sim, const char *from, const char *for_name);
void sim_share_backup(Sim *sim, const char *from, const char *to);
void sim_kill(Sim *sim, const char *name);
void sim_terminate(Sim *sim, const char *name); /* SIGTERM. It ends later, by itself. */
void sim_power_off(Sim *sim, const char *name);
void sim_freeze(Sim *sim, const char *name);
void sim_thaw(Sim *sim, const char *name);
void sim_hang(Sim *sim, const char *name, const char *part, bool is_hung); /* "sweep", "SA" or "log". */
void sim_set_clock_rate(Sim *sim, const char *name, int parts_per_million);
void sim_cut(Sim *sim, const char *from, const char *to); /* Ethernet, in that direction. NULL: every member. */
void sim_isolate(Sim *sim, const char *name);             /* Both directions. NULL: everyone from everyone. */
void sim_heal_ethernet(Sim *sim);

/* Operators. `line` is "VERB [OPERAND...] [--NAME[=TEXT]]", with _ between the words of a verb. The reply lasts until
 * the next command. */
const Pb__Reply *sim_command(Sim *sim, const char *name, const char *line);
void sim_begin_command(Sim *sim, const char *name, const char *line); /* It does not wait. */

/* Partitions, by number: the tenants, and then the default one. A tenant with no hosts does not exist. */
enum { SIM_TENANTS = 3, SIM_DEFAULT = SIM_TENANTS, SIM_PARTITIONS };

typedef struct {
    uint64_t hosts, limited; /* A bit for each host. */
    bool has_ipoib, wants_index0;
    bool names_all_hosts_group; /* An `mgid=` line configures the group of 224.0.0.1. */
    uint8_t mtu, rate, sl, scope, traffic_class;
    uint32_t qkey, flow_label;
} SimPartition;

SimPartition sim_partition(const Sim *sim, unsigned number); /* As last asked for. */
/* These ask that member for a `partition apply`, and do not wait. */
void sim_change_partition(Sim *sim, const char *name, unsigned number, const SimPartition *partition);
void sim_change_tenant(Sim *sim, const char *name, unsigned tenant, uint64_t hosts);
/* What that member would found a cluster with, from its next start. The text is static, or NULL for the built-in one.
 */
void sim_set_files(Sim *sim, const char *name, const char *partitions);
void sim_expect_first_policy(Sim *sim); /* The checks go by the built-in policy again. */
int sim_await_tenants(Sim *sim);        /* The exit status of the last change, or -1 if its member has died. */
bool sim_holds_tenant(Sim *sim, unsigned host, unsigned tenant);
int sim_key_index(const Sim *sim, unsigned host, unsigned number); /* -1 if the host lacks the key. */

/* These return the status of the answer, or -1 without one. */
int sim_meddle(Sim *sim, FabPort *target, uint16_t attribute, uint32_t modifier, const uint8_t data[64]);
int sim_set_sm_info(Sim *sim, const char *name, uint32_t modifier, unsigned sender_state, uint64_t key);
uint64_t sim_sm_key_shown(Sim *sim, const char *name, uint64_t m_key); /* To a host. 0 if it is silent for 2 ms. */

/* What memory can do to a member's copy of the database. The last is as if an entry had been applied wrongly. */
typedef enum { CORRUPT_DIGEST, CORRUPT_RECORD, CORRUPT_RECORD_AND_DIGEST, CORRUPTIONS } Corruption;
void sim_corrupt_replica(Sim *sim, const char *name, Corruption how);

/* Hosts, by number. Members' hosts are among them. */
enum { SIM_GROUPS = 8, SIM_MAX_HOSTS = 64 };
unsigned sim_host_count(const Sim *sim);
FabPort *sim_host(const Sim *sim, unsigned host);
void sim_join(Sim *sim, unsigned host, unsigned group); /* Once for each pair. */
void sim_leave(Sim *sim, unsigned host, unsigned group);
bool sim_is_acknowledged(Sim *sim, unsigned host, unsigned group);
/* From now on the join must survive, though it was acknowledged without a quorum. */
void sim_rely_on_join(Sim *sim, unsigned host, unsigned group);

/* What the story has done may change LIDs and the indexes of P_Keys, or overlap two writers, as the promises allow. */
void sim_excuse_lids(Sim *sim);
