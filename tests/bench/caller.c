#include "bench/caller.h"

#include <infiniband/umad_sa_mcm.h>

#include "fabric/inspect.h"

enum { TIMEOUT_MS = 1000, NOTICE_BYTES = 80 };

typedef struct {
    _Alignas(8) uint8_t header[sizeof(struct ib_user_mad)];
    struct umad_sa_packet packet;
} Envelope;

static void send_packet(Caller *caller, const struct umad_sa_packet *packet, ib_mad_addr_t address, uint32_t timeout_ms)
{
    Envelope envelope = {.packet = *packet};

    address.qkey = htobe32(UMAD_QKEY);
    memcpy(envelope.header, &(struct ib_user_mad){.agent_id = caller->agent, .timeout_ms = timeout_ms, .addr = address},
           sizeof envelope.header);
    fab_client_send(caller->client, (struct ib_user_mad *)&envelope, sizeof *packet);
}

static void send_request(Caller *caller)
{
    caller->request.mad_hdr.tid = htobe64(++caller->tid);
    send_packet(caller, &caller->request,
                (ib_mad_addr_t){.qpn = htobe32(1), .lid = htobe16(fab_port_view(caller->port).sm_lid)}, TIMEOUT_MS);
}

void append_hex(GString *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    g_string_append_c(text, '\n');
}

static void confirm(Caller *caller, struct umad_sa_packet report, ib_mad_addr_t from)
{
    g_string_append(caller->reports, "report ");
    append_hex(caller->reports, report.data, NOTICE_BYTES);
    report.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
    send_packet(caller, &report, from, 0);
}

static void receive(void *user, const struct ib_user_mad *umad, size_t length)
{
    Caller *caller = user;
    const struct umad_sa_packet *packet = (const void *)umad->data;

    /* The kernel, not the SA, refuses for a master that has died. */
    if (umad->status || be16toh(packet->mad_hdr.status) == UMAD_STATUS_ATTR_NOT_SUPPORTED) {
        caller->timeouts++;
        send_request(caller);
    } else if (packet->mad_hdr.method == UMAD_METHOD_REPORT) {
        confirm(caller, *packet, umad->addr);
    } else {
        caller->answered_by = be16toh(umad->addr.lid);
        caller->answered(caller, packet, length);
    }
}

void caller_init(Caller *caller, Fab *fab, FabPort *port, uint32_t qp)
{
    FabPortView view = fab_port_view(port);
    FabAgentSpec agent = {
        UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, {qp == 1 ? 0 : 1 << UMAD_METHOD_REPORT}};

    *caller = (Caller){.port = port, .reports = g_string_new(NULL)};
    memcpy(caller->gid, (uint64_t[]){htobe64(view.gid_prefix), htobe64(view.guid)}, sizeof caller->gid);
    if (fab_client_open(fab_process_new(fab, "caller"), port, &(FabClientCalls){.receive = receive, .user = caller},
                        &caller->client))
        g_error("%s has no adapter", fab_node_name(fab_port_node(port)));
    if (qp != 1)
        fab_client_use_qp(caller->client, qp);
    if (fab_client_register(caller->client, &agent, &caller->agent))
        g_error("%s has a subscriber already", fab_node_name(fab_port_node(port)));
}

void caller_ask(Caller *caller, uint8_t method, uint16_t attribute, uint64_t mask, const void *data, size_t size,
                Answered *answered)
{
    caller->request = (struct umad_sa_packet){.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                                                          .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                          .class_version = UMAD_SA_CLASS_VERSION,
                                                          .method = method,
                                                          .attr_id = htobe16(attribute)},
                                              .comp_mask = htobe64(mask)};
    memcpy(caller->request.data, data, size);
    caller->answered = answered;
    caller->asked_us = g_get_monotonic_time();
    send_request(caller);
}

void caller_ask_path(Caller *caller, const Caller *target, Answered *answered)
{
    enum { AS_IPOIB = 0x340c };
    uint8_t path[64] = {[49] = 1, 0xff, 0xff};

    memcpy(path + 8, target->gid, sizeof target->gid);
    memcpy(path + 24, caller->gid, sizeof caller->gid);
    caller_ask(caller, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, AS_IPOIB, path, sizeof path, answered);
}
