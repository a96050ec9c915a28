#include "api/fabric/path.h"

#include "api/fabric/fabric_json.h"
#include "command/reply.h"

enum { MTU_UNIT_BYTES = 128 };

typedef struct {
    json_t *hops;
    const Port *end;                   /* Where the packet is. */
    unsigned switches, rate_mbps, mtu; /* The least of each so far, or 0. */
} Walk;

static unsigned least_known(unsigned a, unsigned b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

static json_t *json_if_known(unsigned value)
{
    return value ? json_integer(value) : json_null();
}

/* The rate and MTU are those of the link that it leaves by. Either port may be NULL. */
static void add_hop(Walk *walk, const Node *node, const Port *in, const Port *out)
{
    const Port *far = out ? out->peer : NULL;
    unsigned rate_mbps = far ? least_known(out->info.rate_mbps, far->info.rate_mbps) : 0;
    unsigned mtu = far && out->mtu ? (unsigned)MTU_UNIT_BYTES << out->mtu : 0;

    json_array_append_new(walk->hops,
                          json_pack("{so so so so so so}", "node", json_guid(node->info.guid), "description",
                                    json_text(node->description), "in", json_if_known(in ? in->number : 0), "out",
                                    json_if_known(out ? out->number : 0), "rate_mbps", json_if_known(rate_mbps), "mtu",
                                    json_if_known(mtu)));
    walk->switches += node->sw != NULL;
    walk->rate_mbps = least_known(walk->rate_mbps, rate_mbps);
    walk->mtu = least_known(walk->mtu, mtu);
}

/* NULL if it arrives, or else what is wrong at `walk->end`. */
static const char *follow(Walk *walk, const Fabric *fabric, const Port *source, const Port *target, uint16_t lid)
{
    g_autofree bool *is_seen = g_new0(bool, fabric->nodes->len);

    for (const Port *in = NULL, *at = source;; in = at = walk->end->peer) {
        const Node *node = at->node;
        unsigned number = node->sw ? switch_route(node->sw, lid) : in || at == target ? 0 : at->number;
        const Port *out = number && number <= node->info.port_count ? &node->ports[number] : NULL;

        add_hop(walk, node, in, out);
        walk->end = out ? out : node->sw ? node->ports : at;
        if (is_seen[node->slot] && node->sw)
            return "is on a forwarding loop";
        if (!out)
            return number ? "has no route to it" : walk->end == target ? NULL : "gets the packets instead";
        if (!out->peer || out->info.state != PORT_ACTIVE)
            return "has no Active link";
        is_seen[node->slot] = true;
    }
}

static const Port *find_end(const Fabric *fabric, const char *name, uint16_t *lid, GError **error)
{
    const Port *port = port_find(fabric, name, lid, error);

    return port && port->node->sw ? port->node->ports : port;
}

GBytes *path_reply(const Fabric *fabric, const char *source_name, const char *target_name)
{
    g_autoptr(GError) error = NULL;
    uint16_t lid = 0;
    const Port *source = find_end(fabric, source_name, NULL, &error);
    const Port *target = source ? find_end(fabric, target_name, &lid, &error) : NULL;

    if (!target)
        return reply_new(EXIT_REFUSED, NULL, "%s", error->message);
    if (!lid)
        return reply_new(EXIT_REFUSED, NULL, "\"%s\" has no LID; see qsmctl status.", target_name);
    Walk walk = {.hops = json_array()};
    const char *fault = follow(&walk, fabric, source, target, lid);
    json_t *json = json_pack("{sb si so so so}", "arrives", !fault, "lid", lid, "rate_mbps",
                             json_if_known(walk.rate_mbps), "mtu", json_if_known(walk.mtu), "hops", walk.hops);
    PortName end = port_name(walk.end);
    g_autofree char *place = port_name_text(&end);

    if (fault)
        return reply_new(EXIT_REFUSED, json, "LID %u is not reached: %s %s; see qsmctl status.", lid, place, fault);
    if (!walk.mtu)
        return reply_new(EXIT_DONE, json, "LID %u is reached without crossing a link.", lid);
    return reply_new(EXIT_DONE, json, "LID %u is reached through %u switch%s, at %g Gb/s with an MTU of %u.", lid,
                     walk.switches, walk.switches == 1 ? "" : "es", walk.rate_mbps / 1000.0, walk.mtu);
}
