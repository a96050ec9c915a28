#include "model/cluster.h"

#include <string.h>

int cluster_find(const Cluster *cluster, const char *name)
{
    for (unsigned member = 0; member < cluster->count; member++)
        if (strcmp(cluster->members[member].name, name) == 0)
            return (int)member;
    return -1;
}
