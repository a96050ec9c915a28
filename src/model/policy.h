/* model/policy.h: what the operator asks of the fabric. It is replicated under one revision number. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { PKEY_FULL = 0x8000, PKEY_BASE = 0x7fff, PKEY_DEFAULT = 0x7fff };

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

typedef enum { MEMBERSHIP_NONE, MEMBERSHIP_LIMITED, MEMBERSHIP_FULL } Membership;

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

Partition *partition_new(const char *name, uint16_t pkey);
void partition_free(Partition *partition);
GPtrArray *partitions_new(void); /* Of Partition, which it owns. Kept sorted by P_Key. */

/* Fabric-wide options, under OpenSM's names. */
typedef struct {
    uint64_t subnet_prefix, m_key, sm_key, sa_key;
    uint32_t lmc, sm_sl, subnet_timeout, packet_life_time, head_of_queue_lifetime, leaf_head_of_queue_lifetime;
    uint32_t sweep_interval, sminfo_polling_timeout, polling_retry_number;
} FabricOptions;

typedef struct {
    uint64_t revision; /* 0 until the first master has proposed its files. */
    FabricOptions options;
    GPtrArray *partitions;
} Policy;
