#include "model/cluster_record.h"

#include <glib.h>

void cluster_record_init(ClusterRecord *record, const Cluster *cluster)
{
    pb__members__init(&record->members);
    record->members.cluster_id = cluster->id;
    record->members.revision = cluster->revision;
    record->members.seats = record->seat_pointers;
    record->members.n_seats = cluster->count;
    for (unsigned i = 0; i < cluster->count; i++) {
        const ClusterMember *member = &cluster->members[i];
        Pb__Members__Seat *seat = record->seat_pointers[i] = &record->seats[i];

        pb__members__seat__init(seat);
        seat->name = record->names[i] = (char *)member->name;
        seat->host = (char *)member->host;
        seat->port = member->port;
        seat->since = member->since;
        seat->is_leaving = member->is_leaving;
    }
}

static bool seat_by_name(Cluster *cluster, const char *name)
{
    return cluster->count < CLUSTER_MAX_MEMBERS && cluster_find(cluster, name) < 0 &&
           g_strlcpy(cluster->members[cluster->count++].name, name, MEMBER_NAME_BYTES) < MEMBER_NAME_BYTES;
}

bool cluster_from_record(Cluster *cluster, const Pb__Members *members)
{
    *cluster = (Cluster){.id = members->cluster_id, .revision = members->revision};
    for (size_t i = 0; i < members->n_seats; i++) {
        const Pb__Members__Seat *seat = members->seats[i];

        if (!seat_by_name(cluster, seat->name) || seat->port > UINT16_MAX ||
            g_strlcpy(cluster->members[i].host, seat->host, MEMBER_HOST_BYTES) >= MEMBER_HOST_BYTES)
            return false;
        cluster->members[i].port = (uint16_t)seat->port;
        cluster->members[i].since = seat->since;
        cluster->members[i].is_leaving = seat->is_leaving;
    }
    return cluster_size(cluster) > 0;
}

bool cluster_from_names(Cluster *cluster, char **names, size_t count)
{
    *cluster = (Cluster){0};
    for (size_t i = 0; i < count; i++)
        if (!seat_by_name(cluster, names[i]))
            return false;
    return cluster_size(cluster) > 0;
}
