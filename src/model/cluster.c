#include "model/cluster.h"

#include <glib.h>
#include <string.h>

enum { GENERATION_SHIFT = 16 };

bool cluster_has(const Cluster *cluster, unsigned seat)
{
    return seat < cluster->count && *cluster->members[seat].name;
}

unsigned cluster_next(const Cluster *cluster, unsigned seat)
{
    while (seat < CLUSTER_MAX_MEMBERS && !cluster_has(cluster, seat))
        seat++;
    return seat;
}

int cluster_find(const Cluster *cluster, const char *name)
{
    FOR_EACH_MEMBER (seat, cluster)
        if (strcmp(cluster->members[seat].name, name) == 0)
            return (int)seat;
    return -1;
}

int cluster_find_leaving(const Cluster *cluster)
{
    FOR_EACH_MEMBER (seat, cluster)
        if (cluster->members[seat].is_leaving)
            return (int)seat;
    return -1;
}

uint32_t cluster_seats(const Cluster *cluster)
{
    uint32_t seats = 0;

    FOR_EACH_MEMBER (seat, cluster)
        seats |= 1U << seat;
    return seats;
}

unsigned cluster_size(const Cluster *cluster)
{
    return (unsigned)__builtin_popcount(cluster_seats(cluster));
}

const char *cluster_own_name(const Cluster *cluster)
{
    return cluster->members[cluster->self].name;
}

uint32_t cluster_changed_seats(const Cluster *before, const Cluster *after)
{
    uint32_t seats = 0;

    for (unsigned seat = 0; seat < CLUSTER_MAX_MEMBERS; seat++)
        if (before->members[seat].since != after->members[seat].since ||
            strcmp(before->members[seat].name, after->members[seat].name) != 0)
            seats |= 1U << seat;
    return seats;
}

bool cluster_agrees(const Cluster *a, const Cluster *b)
{
    return a->revision == b->revision && !cluster_changed_seats(a, b);
}

/* A founder's address comes from each member's own options. That of any other was given with `member add`. */
static void keep_addresses(Cluster *cluster, const Cluster *local)
{
    FOR_EACH_MEMBER (seat, cluster) {
        ClusterMember *member = &cluster->members[seat];
        int found = cluster_find(local, member->name);

        if (found >= 0 && *local->members[found].host && (!member->since || !*member->host)) {
            g_strlcpy(member->host, local->members[found].host, sizeof member->host);
            member->port = local->members[found].port;
        }
    }
}

Cluster cluster_resolve(const Cluster *configured, const Cluster *stored)
{
    Cluster cluster = *stored;
    ClusterMember *self = &cluster.members[cluster.self];

    if (!stored->id)
        return *configured;
    if (cluster.count == 1) /* A name is only a label until there are others. */
        g_strlcpy(self->name, cluster_own_name(configured), sizeof self->name);
    keep_addresses(&cluster, configured);
    if (cluster_size(&cluster) == 1 && !*configured->members[configured->self].host)
        *self->host = '\0';
    return cluster;
}

ListVerdict cluster_consider(const Cluster *own, bool has_log, const Cluster *heard, Cluster *next)
{
    int seat = cluster_find(heard, cluster_own_name(own));

    if (!heard->id || (own->id && (heard->id != own->id || heard->revision <= own->revision)))
        return LIST_IGNORED;
    bool keeps_seat = !(cluster_changed_seats(own, heard) >> own->self & 1);

    /* Without a log, it may have had its seat from the old list of a member that was behind. */
    if (own->id && !keeps_seat && (has_log || seat < 0))
        return LIST_DISMISSES;
    if (seat < 0)
        return LIST_OMITS;
    *next = *heard;
    next->self = (unsigned)seat;
    keep_addresses(next, own);
    return keeps_seat ? LIST_ADOPTED : LIST_RESEATS;
}

static uint32_t revise(Cluster *cluster, uint64_t generation)
{
    return cluster->revision = MAX(cluster->revision + 1, (uint32_t)generation << GENERATION_SHIFT);
}

bool revision_predates(uint32_t revision, uint64_t generation)
{
    return revision >> GENERATION_SHIFT < generation;
}

void cluster_reaffirm(Cluster *cluster, uint64_t generation)
{
    revise(cluster, generation);
    cluster->members[cluster->self].is_leaving = false;
}

void cluster_add(Cluster *cluster, const ClusterMember *member, uint64_t generation)
{
    unsigned seat = (unsigned)__builtin_ctz(~cluster_seats(cluster));

    g_assert(seat < CLUSTER_MAX_MEMBERS);
    cluster->members[seat] = *member;
    cluster->members[seat].since = revise(cluster, generation);
    cluster->count = MAX(cluster->count, seat + 1);
}

void cluster_begin_removal(Cluster *cluster, unsigned seat, uint64_t generation)
{
    revise(cluster, generation);
    cluster->members[seat].is_leaving = true;
}

void cluster_vacate(Cluster *cluster, unsigned seat, uint64_t generation)
{
    cluster->members[seat] = (ClusterMember){.since = revise(cluster, generation)};
}
