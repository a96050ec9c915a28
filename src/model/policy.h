/* model/policy.h: what the operator asks of the fabric. It is replicated under one revision number. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { PKEY_FULL = 0x8000, PKEY_BASE = 0x7fff, PKEY_DEFAULT = 0x7fff };

enum { WELL_KNOWN_KEY = 1 }; /* OpenSM's default for sm_key and sa_key, and so no secret. */

typedef struct {
    uint64_t prefix, id;
} Gid;

/* A multicast group's parameters, with MTU, rate and lifetime as their wire codes. */
typedef struct {
    Gid mgid;
    uint32_t qkey, flow_label;
    uint16_t pkey;
    uint8_t mtu, rate, lifetime, sl, traffic_class, hop_limit, scope;
} GroupParameters;

/* BOTH is the full and the limited key side by side. Without `allow_both_pkeys` it means FULL. */
typedef enum { MEMBERSHIP_NONE, MEMBERSHIP_LIMITED, MEMBERSHIP_FULL, MEMBERSHIP_BOTH } Membership;

typedef struct {
    uint64_t guid;
    Membership membership;
} PartitionMember;

/* Ports that a partition names as a class. SELF is every member's port. */
typedef enum { PORTS_CAS, PORTS_SWITCHES, PORTS_ROUTERS, PORTS_SELF, PORT_CLASSES } PortClass;

/* A port listed by GUID has that membership. Any other has that of SELF if it is a member's and SELF is named, or else
 * that of its class. */
typedef struct {
    char *name;
    uint16_t pkey; /* Without PKEY_FULL. */
    uint8_t sl;
    bool wants_index0;
    Membership classes[PORT_CLASSES];
    GArray *members; /* PartitionMember, sorted by GUID. */
    GArray *groups;  /* GroupParameters, sorted by MGID: the IPoIB broadcast group and those of `mgid=` lines. */
} Partition;

int guid_compare(const void *a, const void *b); /* Of uint64_t. */

Partition *partition_new(const char *name, uint16_t pkey);
void partition_free(Partition *partition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partition, partition_free)
const GroupParameters *partition_broadcast_group(const Partition *partition); /* IPoIB's, or NULL. */
bool partition_has_same_flags(const Partition *a, const Partition *b);        /* And groups: all but name and ports. */
GPtrArray *partitions_new(void); /* Of Partition, which it owns. Kept sorted by P_Key. */

enum { VL_ARBITRATION_ENTRIES = 64, SERVICE_LEVELS = 16 };

/* In these two, entries past `count` are 0, and a `count` of 0 means that the option is not set. */
typedef struct {
    uint8_t count;
    struct {
        uint8_t vl, weight;
    } entries[VL_ARBITRATION_ENTRIES];
} VlWeights;

typedef struct {
    uint8_t count;
    uint8_t vls[SERVICE_LEVELS];
} SlToVl;

typedef struct {
    uint32_t max_vls;   /* 0: not set. */
    int32_t high_limit; /* -1: not set. */
    VlWeights vlarb_high, vlarb_low;
    SlToVl sl2vl;
} QosOptions;

/* The options qos_*, qos_ca_*, qos_sw0_*, qos_swe_* and qos_rtr_*. */
typedef enum { QOS_ANY, QOS_CA, QOS_SW0, QOS_SWE, QOS_RTR, QOS_PORT_KINDS } QosPortKind;

enum { ENFORCE_OFF, ENFORCE_IN, ENFORCE_OUT, ENFORCE_BOTH }; /* Bits. */

enum { GUID_LIST_MAX = 32 };

typedef struct {
    uint64_t guids[GUID_LIST_MAX]; /* Those past the last are 0. */
} GuidList;

bool guid_list_has(const GuidList *list, uint64_t guid);

/* Fabric-wide options, under OpenSM's names. A new one needs a field here and a row in config/option_table.c. */
typedef struct {
    uint64_t subnet_prefix, m_key, sm_key, sa_key;
    uint32_t lmc, sm_sl, subnet_timeout, packet_life_time, head_of_queue_lifetime, leaf_head_of_queue_lifetime;
    uint32_t sweep_interval, sminfo_polling_timeout, polling_retry_number;
    uint32_t m_key_lease_period, m_key_protection_level;
    uint32_t part_enforce; /* See fabric_options_enforcement(). */
    uint32_t max_op_vls, vl_stall_count, leaf_vl_stall_count, local_phy_errors_threshold, overrun_errors_threshold;
    uint32_t force_link_speed, force_link_speed_ext, force_link_width; /* PortInfo's codes; 0 leaves a port alone. */
    bool no_partition_enforcement, allow_both_pkeys, lmc_esp0, no_clients_rereg, sweep_on_trap, qos;
    bool is_m_key_auto, is_sm_key_auto;     /* The key's own field then has its default. */
    QosOptions qos_options[QOS_PORT_KINDS]; /* As written. See fabric_options_qos(). */
    GuidList allowed_sm_guids;
} FabricOptions;

unsigned fabric_options_enforcement(const FabricOptions *options); /* ENFORCE_ bits, from both options. */
/* With everything set: from the kind's own options, or else from qos_*, or else as OpenSM has it. */
QosOptions fabric_options_qos(const FabricOptions *options, QosPortKind kind);

typedef struct {
    uint64_t revision; /* 0 until the first master has proposed its files. */
    FabricOptions options;
    GPtrArray *partitions;
    GBytes *qos_policy; /* The text of qos-policy.conf, or NULL. It counts only if `options.qos` is set. */
} Policy;

void policy_clear(Policy *policy); /* Frees what it holds. */

/* By their text alone: true unless every host is a full member of each. Hosts' own adapters hold to that. */
bool partitions_isolate(const GPtrArray *partitions);
bool policy_needs_enforcement(const Policy *policy); /* It isolates, and switches are to see to that. */
/* It needs enforcement only because its one partition lists limited members. Formats before 3 take that for open. */
bool policy_limits_only_by_guid(const Policy *policy);
