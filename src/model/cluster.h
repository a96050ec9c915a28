/* model/cluster.h: the members of a cluster, as its operator lists them. */
#pragma once
#include <stdint.h>

enum { CLUSTER_MAX_MEMBERS = 9, MEMBER_NAME_BYTES = 64, MEMBER_HOST_BYTES = 256 };

typedef struct {
    char name[MEMBER_NAME_BYTES];
    char host[MEMBER_HOST_BYTES]; /* A DNS name or an address, without brackets. Empty for a lone member. */
    uint16_t port;
} ClusterMember;

/* Sorted by name, so that every member has the same list however it was typed. */
typedef struct {
    ClusterMember members[CLUSTER_MAX_MEMBERS];
    unsigned count, self;
} Cluster;

int cluster_find(const Cluster *cluster, const char *name); /* -1 if there is no such member. */
