#include "sa/terms.h"

PathTerms path_terms(const Query *query, const Port *from, const Port *to, const PathRecord *path)
{
    const Partition *partition = subnet_partition(query->subnet, path->pkey);
    const QosLevel *level =
        qos_policy_match(query->subnet->qos, &(QosQuery){from, to, path->service_id, path->pkey, path->qos_class,
                                                         query_has(query, PATH_SERVICE_ID), query_has(query, PATH_PKEY),
                                                         query_has(query, PATH_QOS_CLASS)});
    PathTerms terms = {.most = {RATE_UNLIMITED, SA_MTU_4096},
                       .sl = partition ? partition->sl : 0,
                       .lifetime = from == to ? 0 : (uint8_t)query->subnet->policy.options.subnet_timeout,
                       .allows_pkey = qos_level_allows_pkey(level, path->pkey)};

    if (level->sl != QOS_UNSET)
        terms.sl = (uint8_t)level->sl;
    if (level->mtu_limit != QOS_UNSET)
        terms.most.mtu = (uint8_t)level->mtu_limit;
    if (level->rate_limit != QOS_UNSET)
        terms.most.rate_mbps = sa_rate_mbps((uint8_t)level->rate_limit);
    if (level->lifetime != QOS_UNSET && from != to)
        terms.lifetime = (uint8_t)level->lifetime;
    return terms;
}
