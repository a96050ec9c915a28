#include "kernel/tally.h"

#include <arpa/inet.h>
#include <inttypes.h>

static bool is_about(const FabPacket *packet, uint16_t attribute)
{
    return packet->mad[AT_CLASS] == CLASS_SA && load16(packet->mad + AT_ATTRIBUTE) == attribute;
}

void tally_sent(Tally *tally, const FabPacket *packet)
{
    uint8_t method = packet->mad[AT_METHOD];

    tally->joins += is_about(packet, IB_SA_ATTR_MCRECORD) && method == METHOD_SET;
    tally->leaves += is_about(packet, IB_SA_ATTR_MCRECORD) && method == METHOD_DELETE;
    tally->paths += is_about(packet, IB_SA_ATTR_PATHRECORD) && method == METHOD_GET;
}

void tally_received(Tally *tally, const FabPacket *packet)
{
    uint16_t status = load16(packet->mad + AT_STATUS);
    char mgid[INET6_ADDRSTRLEN];

    if (packet->mad[AT_CLASS] != CLASS_SA || !is_response(packet->mad))
        return;
    tally->refusals += status != 0;
    if (is_about(packet, IB_SA_ATTR_MCRECORD))
        g_message("%s: %s of %s answered by LID %u with status 0x%04x", tally->port->node->name,
                  packet->mad[AT_METHOD] == METHOD_GET_RESPONSE ? "join" : "leave",
                  inet_ntop(AF_INET6, packet->mad + SA_HEADER_END, mgid, sizeof mgid), packet->slid, status);
}

void tally_events(Tally *tally, const HcaPort *port)
{
    static const char *const names[HCA_EVENT_COUNT] = {
        [HCA_GID_CHANGED] = "GID_CHANGE", [HCA_LID_CHANGED] = "LID_CHANGE",  [HCA_PKEYS_CHANGED] = "PKEY_CHANGE",
        [HCA_PORT_FAILED] = "PORT_ERR",   [HCA_PORT_ACTIVE] = "PORT_ACTIVE", [HCA_REREGISTER] = "CLIENT_REREGISTER",
    };

    tally->reregisters += port->events >> HCA_REREGISTER & 1;
    for (unsigned event = 0; event < HCA_EVENT_COUNT; event++)
        if (port->events >> event & 1)
            g_message("%s: %s lid=%u sm_lid=%u pkey0=0x%04x", tally->port->node->name, names[event], port->lid,
                      port->sm_lid, port->pkeys[0]);
}

void tally_show(const Tally *tally, GString *output)
{
    g_string_append_printf(
        output, " joins=%" PRIu64 " leaves=%" PRIu64 " paths=%" PRIu64 " refusals=%" PRIu64 " reregisters=%" PRIu64,
        tally->joins, tally->leaves, tally->paths, tally->refusals, tally->reregisters);
}
