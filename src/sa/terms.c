#include "sa/terms.h"

PathTerms path_terms(const Query *query, const Port *from, const Port *to, const PathRecord *path)
{
    const Partition *partition = subnet_partition(query->subnet, path->pkey);

    return (PathTerms){.most = {RATE_UNLIMITED, SA_MTU_4096},
                       .sl = partition ? partition->sl : 0,
                       .lifetime = from == to ? 0 : (uint8_t)query->subnet->policy.options.subnet_timeout};
}
