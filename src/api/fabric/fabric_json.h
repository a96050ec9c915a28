/* api/fabric/fabric_json.h: ports and verdicts on routes, as the fabric's tools show them. Any thread. */
#pragma once
#include <jansson.h>

#include "sm/appraisal.h"

json_t *json_port(const PortName *name); /* Null if it names nothing. */
json_t *json_ports(const GArray *names);
json_t *json_appraisal(const Appraisal *appraisal);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
