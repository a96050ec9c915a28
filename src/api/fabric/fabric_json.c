#include "api/fabric/fabric_json.h"

#include "command/reply.h"

json_t *json_port(const PortName *name)
{
    if (!name->node_guid)
        return json_null();
    g_autofree char *text = port_name_text(name);

    return json_pack("{so so si ss}", "node", json_guid(name->node_guid), "description", json_text(name->description),
                     "port", name->number, "name", text);
}

json_t *json_ports(const GArray *names)
{
    json_t *ports = json_array();

    for (unsigned i = 0; i < names->len; i++)
        json_array_append_new(ports, json_port(&g_array_index(names, PortName, i)));
    return ports;
}

json_t *json_appraisal(const Appraisal *appraisal)
{
    const RouteVerdict *verdict = &appraisal->verdict;
    json_t *first_lost = verdict->lost_routes ? json_pack("{so si}", "switch", json_port(&appraisal->first_lost_at),
                                                          "lid", verdict->first_lost_lid)
                                              : json_null();

    return json_pack("{si si si so sI so sI sI so so}", "switches", appraisal->switches, "hosts", appraisal->hosts,
                     "links", appraisal->links, "busiest_link", json_port(&appraisal->busiest), "busiest_link_routes",
                     (json_int_t)verdict->busiest_routes, "mean_link_routes",
                     appraisal->mean_routes > 0 ? json_real(appraisal->mean_routes) : json_null(), "lost_routes",
                     (json_int_t)verdict->lost_routes, "lost_host_routes", (json_int_t)verdict->lost_host_routes,
                     "first_lost_route", first_lost, "credit_loop", json_port(&appraisal->loop));
}
