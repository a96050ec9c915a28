/* model/cluster_record.h: a Cluster as it is stored and sent. That leaves out which member is this one. */
#pragma once
#include "model/cluster.h"
#include "proto/members.pb-c.h"

typedef struct {
    Pb__Members members;
    Pb__Members__Seat seats[CLUSTER_MAX_MEMBERS], *seat_pointers[CLUSTER_MAX_MEMBERS];
    char *names[CLUSTER_MAX_MEMBERS]; /* By seat: all that format 1 knows. */
} ClusterRecord;

void cluster_record_init(ClusterRecord *record, const Cluster *cluster); /* It borrows from the cluster. */
/* These return false for what no member would have written. */
bool cluster_from_record(Cluster *cluster, const Pb__Members *members);
bool cluster_from_names(Cluster *cluster, char **names, size_t count);
