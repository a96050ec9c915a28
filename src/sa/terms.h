/* sa/terms.h: what the policy gives a path, whatever its route. */
#pragma once
#include "mad/sa_records.h"
#include "sa/query.h"

typedef struct {
    Bottleneck most; /* The route may lower these. */
    uint8_t sl, lifetime;
    bool allows_pkey;
} PathTerms;

/* `path` has the P_Key that the ports share, and the ServiceID and QoS class if query_has() them. */
PathTerms path_terms(const Query *query, const Port *from, const Port *to, const PathRecord *path);
