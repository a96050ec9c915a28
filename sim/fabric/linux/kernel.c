/* The kernel's MAD layer: sends in flight, their timeouts and retries, RMPP, and finding the agent for a MAD.
 * An RMPP transfer travels as one packet, which arrives whole or not at all. */
#include "fabric/linux/kernel.h"

#include <errno.h>

#define RMPP_ACK_WAIT_US (2 * FAB_SECOND)

typedef struct {
    uint64_t tid;
    uint16_t response_lid; /* 0 for a request. */
    uint8_t mgmt_class;
    bool is_response;
} SendKey;

typedef struct {
    SendKey key;
    FabTimer timer;
    FabClient *client;
    FabPacket *packet;
    uint32_t retries_left;
    uint8_t header[sizeof(struct ib_user_mad)] __attribute__((aligned(8)));
} Send;

static const struct ib_user_mad *send_header(const Send *send)
{
    return (const void *)send->header;
}

static SendKey key_of(const FabPacket *packet, bool as_response)
{
    return (SendKey){load(packet->mad + AT_TID, 8), as_response ? packet->dlid : 0, packet->mad[AT_CLASS], as_response};
}

static unsigned hash_key(const void *key)
{
    return (unsigned)((const SendKey *)key)->tid ^ (unsigned)((const SendKey *)key)->response_lid << 16;
}

static gboolean keys_equal(const void *left, const void *right)
{
    const SendKey *a = left, *b = right;

    return a->tid == b->tid && a->response_lid == b->response_lid && a->mgmt_class == b->mgmt_class &&
           a->is_response == b->is_response;
}

static void send_free(void *pointer)
{
    Send *send = pointer;

    fab_timer_stop(send->client->port->node->fab, &send->timer);
    g_free(send->packet);
    g_free(send);
}

GHashTable *fab_sends_new(void)
{
    return g_hash_table_new_full(hash_key, keys_equal, send_free, NULL);
}

static gboolean is_of_agent(void *send, G_GNUC_UNUSED void *value, void *agent_id)
{
    return send_header(send)->agent_id == *(uint32_t *)agent_id;
}

void fab_sends_cancel(FabClient *client, uint32_t agent_id)
{
    g_hash_table_foreach_remove(client->sends, is_of_agent, &agent_id);
}

static struct ib_user_mad *umad_new_with(const void *header, const uint8_t *mad, size_t length)
{
    struct ib_user_mad *umad = g_malloc(sizeof *umad + length);

    memcpy(umad, header, sizeof *umad);
    memcpy(umad->data, mad, length);
    umad->length = (uint32_t)(sizeof *umad + length);
    return umad;
}

static void expire(FabTimer *timer);

static void transmit(Send *send)
{
    Fab *fab = send->client->port->node->fab;
    int64_t timeout_us = send_header(send)->timeout_ms * FAB_MS;

    send->packet->sent_us = fab_now(fab);
    fab_timer_start(fab, &send->timer, timeout_us ? timeout_us : RMPP_ACK_WAIT_US, expire);
    fab_packet_send(fab_packet_copy(send->packet));
}

static void expire(FabTimer *timer)
{
    Send *send = CONTAINER_OF(timer, Send, timer);
    FabClient *client = send->client;

    if (send->retries_left > 0) {
        send->retries_left--;
        transmit(send);
        return;
    }
    struct ib_user_mad *umad = umad_new_with(send->header, send->packet->mad, MAD_HEADER_BYTES);
    umad->status = ETIMEDOUT;
    g_hash_table_remove(client->sends, send);
    fab_inbox_deliver(client->inbox, umad);
}

static bool check_route(FabClient *client, const struct ib_user_mad *umad, const uint8_t *mad)
{
    unsigned count = mad[AT_HOP_COUNT];
    bool is_returning = load16(mad + AT_STATUS) & STATUS_RETURNING;
    const char *fault = NULL;

    if (count > MAX_HOPS)
        fault = "has over 63 hops";
    else if (load(mad + AT_DR_SLID, 4) != UINT32_MAX || (count > 0 && be16toh(umad->addr.lid) != PERMISSIVE_LID))
        fault = "does not have 0xFFFF as its LID, DrSLID and DrDLID";
    else if (is_returning != is_response(mad))
        fault = "has the wrong direction bit";
    else if (mad[AT_HOP_POINTER] != (is_returning ? count + 1 : 0))
        fault = "has the wrong HopPointer";
    else if (count > 0 && mad[is_returning ? AT_RETURN_PATH + count : AT_PATH + 1] != client->port->number)
        fault = "does not start with the local port's number";
    if (fault)
        fab_blame(client->process, FAB_RULE_DIRECTED_ROUTE, "a directed SMP from " PORT_FORMAT " %s",
                  PORT_NAME(client->port), fault);
    return fault == NULL;
}

static void check_timeouts(FabProcess *process, const struct ib_user_mad *umad)
{
    uint8_t method = umad->data[AT_METHOD];
    uint16_t attribute = load16(umad->data + AT_ATTRIBUTE);

    if (is_response(umad->data) && umad->timeout_ms > 0)
        fab_blame(process, FAB_RULE_RESPONSE_TIMEOUT,
                  "a response for attribute 0x%x has a timeout, so the kernel waits for an answer to it", attribute);
    if (!is_response(umad->data) && umad->timeout_ms == 0 && method != METHOD_TRAP && method != METHOD_SEND)
        fab_blame(process, FAB_RULE_REQUEST_TIMEOUT,
                  "a request for attribute 0x%x has timeout 0, so the kernel drops its answer", attribute);
    if (is_smp(umad->data) && method == METHOD_SET && umad->retries > 0)
        fab_blame(process, FAB_RULE_SET_RETRIES,
                  "a Set of attribute 0x%x has kernel retries, which go out even if the sender is stopped", attribute);
}

/* With the short header, the MAD's first two bytes land where the P_Key index should be. */
static bool has_short_header(const FabClient *client, const struct ib_user_mad *umad)
{
    const uint8_t *early = (const uint8_t *)&umad->addr.pkey_index;

    return early[AT_BASE_VERSION] == 1 && early[AT_CLASS] == client->agents[umad->agent_id].spec.mgmt_class &&
           umad->addr.pkey_index >= port_pkey_cap(client->port);
}

static void write_rmpp_header(FabPacket *packet, size_t length)
{
    enum { SEGMENT_DATA = MAD_BYTES - SA_HEADER_END, CLASS_HEADER = SA_HEADER_END - RMPP_HEADER_END };
    size_t data = length - SA_HEADER_END, segments = MAX((data + SEGMENT_DATA - 1) / SEGMENT_DATA, 1);

    packet->is_rmpp = true;
    packet->length = length;
    packet->mad[AT_RMPP_VERSION] = packet->mad[AT_RMPP_TYPE] = 1;
    packet->mad[AT_RMPP_FLAGS] = RMPP_ACTIVE | RMPP_FIRST | (segments == 1 ? RMPP_LAST : 0);
    store(packet->mad + AT_RMPP_SEGMENT, 4, 1);
    store(packet->mad + AT_RMPP_LENGTH, 4, data + segments * CLASS_HEADER);
}

static FabPacket *make_packet(FabClient *client, const struct ib_user_mad *umad, size_t length)
{
    FabPort *port = client->port;
    FabPacket *packet = fab_packet_new(port, umad->data, length);

    packet->sender = client->process;
    packet->slid = port_lid(port) | (umad->addr.path_bits & port_lmc_mask(port));
    packet->dlid = be16toh(umad->addr.lid);
    if (umad->data[AT_CLASS] == CLASS_DIRECTED)
        packet->slid = packet->dlid = PERMISSIVE_LID;
    else if (packet->dlid == 0 && umad->data[AT_METHOD] == METHOD_REPRESS)
        packet->dlid = port_lid(port);
    packet->sl = umad->addr.sl & 0xF;
    packet->pkey = umad->addr.pkey_index < port_pkey_cap(port) ? port->pkeys[umad->addr.pkey_index] : 0;
    packet->source_qp = is_smp(umad->data) ? 0 : client->qp;
    packet->target_qp = is_smp(umad->data) ? 0 : be32toh(umad->addr.qpn);
    packet->has_grh = umad->addr.grh_present;
    port_gid(port, packet->source_gid);
    memcpy(packet->target_gid, umad->addr.gid, sizeof packet->target_gid);
    if (!is_response(umad->data))
        store(packet->mad + AT_TID, 4, client->agents[umad->agent_id].high_tid);
    return packet;
}

int fab_client_send(FabClient *client, const struct ib_user_mad *umad, size_t length)
{
    FabProcess *process = client->process;
    Fab *fab = client->port->node->fab;

    if (client->is_removed)
        return EIO;
    if (length < RMPP_HEADER_END || umad->agent_id >= MAX_AGENTS || !client->agents[umad->agent_id].high_tid)
        return EINVAL;
    if (has_short_header(client, umad)) {
        fab_blame(
            process, FAB_RULE_HEADER_SIZE,
            "a MAD was written after a 56-byte header, not 64; after an exec, open a port before using libibumad");
        return EINVAL;
    }
    bool is_rmpp = client->agents[umad->agent_id].spec.rmpp_version && umad->data[AT_CLASS] == CLASS_SA &&
                   (umad->data[AT_RMPP_FLAGS] & RMPP_ACTIVE);
    check_timeouts(process, umad);
    if (is_response(umad->data))
        fab_reply_check(&client->linux_port->requests, process, umad, length, is_rmpp);
    if (is_rmpp ? length < SA_HEADER_END : length > MAD_BYTES)
        return EINVAL;

    g_autofree FabPacket *packet = make_packet(client, umad, length);
    SendKey key = key_of(packet, is_response(packet->mad));
    if (key.mgmt_class == CLASS_DIRECTED && !check_route(client, umad, packet->mad))
        return EINVAL;
    if (g_hash_table_contains(client->sends, &key)) {
        /* A second response is no breach: nothing tells the sender that the first is still under way. */
        fab_blame(key.is_response ? NULL : process, FAB_RULE_TID_IN_FLIGHT,
                  "a request reuses TID 0x%x while the kernel still waits for its answer", (uint32_t)key.tid);
        return EINVAL;
    }
    if (is_rmpp)
        write_rmpp_header(packet, length);
    fab_tally(fab)->mads++;
    if (key.is_response && key.mgmt_class == CLASS_SA && (packet->mad[AT_METHOD] & ~METHOD_RESPONSE) != METHOD_REPORT &&
        fab_observer(fab)->sa_response_sent)
        fab_observer(fab)->sa_response_sent(fab_observer(fab)->user, process, umad, length);
    if (umad->timeout_ms == 0 && !is_rmpp) {
        fab_packet_send(g_steal_pointer(&packet));
        return 0;
    }
    Send *send = g_new(Send, 1);
    *send = (Send){.key = key, .client = client, .packet = g_steal_pointer(&packet), .retries_left = umad->retries};
    memcpy(send->header, umad, sizeof send->header);
    g_hash_table_add(client->sends, send);
    transmit(send);
    return 0;
}

static FabClient *find_agent(const FabLinuxPort *at, const FabPacket *packet, uint32_t *agent_id)
{
    const uint8_t *mad = packet->mad;
    uint32_t high_tid = (uint32_t)load(mad + AT_TID, 4);

    for (GList *link = at->clients.head; link; link = link->next) {
        FabClient *client = link->data;

        for (*agent_id = 0; (is_smp(mad) || client->qp == packet->target_qp) && *agent_id < MAX_AGENTS; ++*agent_id) {
            const FabAgent *agent = &client->agents[*agent_id];

            if (is_response(mad) ? high_tid && agent->high_tid == high_tid
                                 : agent_claims(agent, mad[AT_CLASS], mad[AT_CLASS_VERSION], mad[AT_METHOD]))
                return client;
        }
    }
    return NULL;
}

/* Only the model's kernel sends a transfer as one packet. */
static void acknowledge_transfer(const FabPacket *packet)
{
    const FabLinuxPort *origin = packet->origin->end->kernel->user;
    SendKey key = key_of(packet, is_response(packet->mad));

    for (GList *link = origin->clients.head; link; link = link->next) {
        FabClient *client = link->data;
        const Send *send = g_hash_table_lookup(client->sends, &key);

        if (send && send_header(send)->timeout_ms == 0)
            g_hash_table_remove(client->sends, send);
    }
}

/* Ends the request that a response answers. False if it is late, repeated or wrongly addressed. */
static bool complete_request(FabClient *client, const FabPacket *response)
{
    SendKey key = key_of(response, false);
    const Send *send = g_hash_table_lookup(client->sends, &key);

    if (!send || send_header(send)->timeout_ms == 0 || send->packet->has_grh != response->has_grh ||
        ((send->packet->slid ^ response->dlid) & port_lmc_mask(client->port)))
        return false;
    return g_hash_table_remove(client->sends, send);
}

static struct ib_user_mad *make_umad(const FabPacket *packet, uint32_t agent_id, size_t length)
{
    const FabPort *port = packet->at;
    struct ib_user_mad header = {.agent_id = agent_id,
                                 .addr = {.qpn = htobe32(packet->source_qp),
                                          .lid = htobe16(packet->slid),
                                          .sl = packet->sl,
                                          .path_bits = (uint8_t)(packet->dlid & port_lmc_mask(port)),
                                          .grh_present = packet->has_grh}};

    if (!is_smp(packet->mad))
        header.addr.pkey_index = (uint16_t)MAX(fab_pkey_index(port, packet->pkey), 0);
    if (packet->has_grh) {
        header.addr.hop_limit = 0xFF;
        memcpy(header.addr.gid, packet->source_gid, sizeof packet->source_gid);
    }
    return umad_new_with(&header, packet->mad, length);
}

/* The header that routes a MAD is spared, as are a directed SMP's paths, so that it still reaches a program. */
static void garble(FabPacket *packet)
{
    GRand *random = fab_random(packet->at->node->fab);
    int start = is_smp(packet->mad) ? AT_SMP_DATA : AT_SA_KEY;
    int end = is_smp(packet->mad) ? AT_PATH : (int)MIN(packet->length, 128);

    for (int flips = g_rand_int_range(random, 1, 9); flips > 0; flips--) {
        int at = g_rand_int_range(random, start, end);

        packet->mad[at] ^= (uint8_t)g_rand_int_range(random, 1, 256);
    }
}

void fab_linux_receive(void *linux_port, FabPacket *taken)
{
    g_autofree FabPacket *packet = taken;
    uint8_t method = packet->mad[AT_METHOD];
    uint32_t agent_id = 0;
    FabClient *client = find_agent(linux_port, packet, &agent_id);

    if (!client) {
        if ((method == METHOD_GET || method == METHOD_SET) && packet->target_qp == !is_smp(packet->mad) &&
            fab_node_device(packet->at->node) != FAB_DEVICE_ABSENT) {
            make_get_response(packet->mad, STATUS_UNSUPPORTED);
            fab_packet_answer(g_steal_pointer(&packet));
        }
        return;
    }
    /* An agent without RMPP sees the first segment, and nobody acknowledges it. */
    bool is_whole = packet->is_rmpp && client->agents[agent_id].spec.rmpp_version;
    if (is_whole)
        acknowledge_transfer(packet);
    if (is_response(packet->mad) && !complete_request(client, packet))
        return;
    if (packet->is_garbled)
        garble(packet);
    struct ib_user_mad *umad = make_umad(packet, agent_id, is_whole ? packet->length : MAD_BYTES);
    if (!is_response(packet->mad))
        fab_requests_note(&client->linux_port->requests, umad);
    fab_inbox_deliver(client->inbox, umad);
}
