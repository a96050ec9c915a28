/* sa/subnet.h: what is committed, decoded for the subnet administrator, and who may see what. The Sa owns it. */
#pragma once
#include "db/view.h"
#include "mad/sa_layout.h"
#include "model/fabric.h"
#include "model/policy.h"
#include "model/qos.h"
#include "sa/leases.h"
#include "sa/trace.h"

typedef struct {
    DbView *view;
    Fabric *fabric;
    Policy policy;
    QosPolicy *qos; /* NULL with QoS off. */
    Tracer *tracer;
    Leases *leases;
    unsigned mlid_count; /* What the smallest multicast table holds. */
    uint16_t lid_top;    /* No port has a base LID above it. */
    GArray *routers;     /* Their node GUIDs, sorted. */
    GArray *managers;    /* As sa_take_managers() got them. */
} Subnet;

void subnet_init(Subnet *subnet);
void subnet_clear(Subnet *subnet);
void subnet_follow(Subnet *subnet, int64_t now_ms, DbView *view);

const Partition *subnet_partition(const Subnet *subnet, uint16_t pkey);    /* NULL if the policy has none. */
Port *subnet_port(const Subnet *subnet, SaGid gid);                        /* NULL if it is not on this subnet. */
Port *subnet_port_in(const Subnet *subnet, const DbView *view, SaGid gid); /* By that view's aliases. */
Port *subnet_own_port(const Subnet *subnet);                               /* This member's. NULL if it is not known. */
/* The first end port whose base LID is `lid` or above, or NULL. */
Port *subnet_port_from(const Subnet *subnet, unsigned lid);
bool subnet_has_prefix(const Subnet *subnet, uint64_t prefix);
SaGid subnet_gid(const Subnet *subnet, const Port *port);

void port_prefetch(const Port *port); /* What every query looks at. */

/* These go by the planned P_Key tables, and ignore the membership bit of `pkey`. */
Membership port_membership(const Port *port, uint16_t pkey);
bool ports_share_pkey(const Port *a, const Port *b, uint16_t pkey); /* Both hold it, and one is a full member. */
bool port_sees(const Port *port, const Port *other);                /* It is that port, or they share some key. */
