/* model/cluster.h: the members of a cluster.
 *
 * A member's seat, its index here, is its identity in ballots and reserved ranges, so it never changes. The founders
 * sit in the order of their names. A member that is removed leaves its seat vacant for a later one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { CLUSTER_MAX_MEMBERS = 9, MEMBER_NAME_BYTES = 64, MEMBER_HOST_BYTES = 256 };

typedef struct {
    char name[MEMBER_NAME_BYTES]; /* Empty for a vacant seat. */
    char host[MEMBER_HOST_BYTES]; /* A DNS name or an address, without brackets. Empty if it is unknown. */
    uint16_t port;
    uint32_t since;  /* The revision that filled or vacated the seat. */
    bool is_leaving; /* It keeps the seat until the log has let it go. */
} ClusterMember;

typedef struct {
    ClusterMember members[CLUSTER_MAX_MEMBERS];
    unsigned count; /* Of seats, vacant ones included. It never falls. */
    unsigned self;
    uint64_t id;       /* 0 until this member has founded the cluster, or has heard from it. */
    uint32_t revision; /* 0 for the founders' list. */
} Cluster;

#define FOR_EACH_MEMBER(seat, cluster)                                                                                 \
    for (unsigned(seat) = cluster_next(cluster, 0); (seat) < CLUSTER_MAX_MEMBERS;                                      \
         (seat) = cluster_next(cluster, (seat) + 1))

unsigned cluster_next(const Cluster *cluster, unsigned seat); /* The first taken from there, or CLUSTER_MAX_MEMBERS. */
int cluster_find(const Cluster *cluster, const char *name);   /* -1 if there is no such member. */
bool cluster_has(const Cluster *cluster, unsigned seat);
uint32_t cluster_seats(const Cluster *cluster); /* A bit for each that is taken. */
unsigned cluster_size(const Cluster *cluster);
const char *cluster_own_name(const Cluster *cluster);
int cluster_find_leaving(const Cluster *cluster); /* -1 if none is. They leave one at a time. */
uint32_t cluster_changed_seats(const Cluster *before, const Cluster *after); /* That have another occupant, or none. */

bool cluster_agrees(const Cluster *a, const Cluster *b); /* Members link only if their lists do. */

/* What a member runs with. What it has stored outranks its options, but for the addresses of founders. */
Cluster cluster_resolve(const Cluster *configured, const Cluster *stored);

typedef enum {
    LIST_IGNORED,  /* It is no newer, or of another cluster. */
    LIST_ADOPTED,  /* This member keeps its seat. */
    LIST_RESEATS,  /* This member is new, and must start again in the seat that it is given. */
    LIST_UNSTORED, /* It would, but cannot store the list. */
    LIST_OMITS,    /* This member is new, and has not been added yet. */
    LIST_DISMISSES /* This member has been removed. */
} ListVerdict;

/* What a list from the log or from a peer means for the member that runs with `own`. `next` is what it should store. */
ListVerdict cluster_consider(const Cluster *own, bool has_log, const Cluster *heard, Cluster *next);

/* These make the next revision. `generation` counts recoveries from a lost quorum, so that what is decided after one
 * outranks what the lost members decided. */
bool revision_predates(uint32_t revision, uint64_t generation);
void cluster_reaffirm(Cluster *cluster, uint64_t generation);                         /* With this member staying. */
void cluster_add(Cluster *cluster, const ClusterMember *member, uint64_t generation); /* There must be room. */
void cluster_begin_removal(Cluster *cluster, unsigned seat, uint64_t generation);
void cluster_vacate(Cluster *cluster, unsigned seat, uint64_t generation);
