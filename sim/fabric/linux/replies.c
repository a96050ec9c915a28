#include "fabric/linux/replies.h"

#include "fabric/core/processes.h"
#include "fabric/hardware/devices.h"

enum { REMEMBERED_REQUESTS = 200000 }; /* As many as can wait unread. */

typedef struct {
    uint64_t tid;
    uint16_t lid;
    uint8_t mgmt_class;
    ib_mad_addr_t address;
    bool is_trusted, is_query;
    uint64_t components;
} Request;

typedef struct {
    uint16_t attribute, size;
    uint16_t secret_at, secret_size;
    const char *secret;
} RecordKind;

enum { PKEY_TABLE_RECORD = 0x33, SM_INFO_RECORD = 0x18, MEMBER_RECORD = 0x38, MEMBER_PORT_GID = 2 };

static const RecordKind kinds[] = {
    {.attribute = 0x11, .size = 108},
    {0x12, 68, 4, 8, "an M_Key"},
    {.attribute = 0x13, .size = 16},
    {.attribute = 0x14, .size = 24},
    {.attribute = 0x15, .size = 72},
    {.attribute = 0x17, .size = 72},
    {SM_INFO_RECORD, 25, 12, 8, "an SM_Key"},
    {.attribute = 0x20, .size = 6},
    {.attribute = 0x30, .size = 72},
    {0x31, 176, 32, 16, "a ServiceKey"},
    {PKEY_TABLE_RECORD, 72, 8, 64, "a P_Key table"},
    {.attribute = 0x35, .size = 64},
    {.attribute = 0x36, .size = 72},
    {MEMBER_RECORD, 52, 16, 16, "a member's PortGID"},
    {.attribute = 0x3A, .size = 64}, /* MultiPath, which yields paths. */
    {0xF3, 60, 52, 3, "a subscriber's QPN"},
};

static unsigned hash_request(const void *request)
{
    return (unsigned)((const Request *)request)->tid ^ (unsigned)((const Request *)request)->lid << 16;
}

static gboolean requests_equal(const void *left, const void *right)
{
    const Request *a = left, *b = right;

    return a->tid == b->tid && a->lid == b->lid && a->mgmt_class == b->mgmt_class;
}

static Request request_of(const FabPort *port, const struct ib_user_mad *umad)
{
    uint16_t lid = umad->data[AT_CLASS] == CLASS_DIRECTED ? PERMISSIVE_LID : be16toh(umad->addr.lid);

    return (Request){.tid = load(umad->data + AT_TID, 8),
                     .lid = lid ? lid : port_lid(port),
                     .mgmt_class = umad->data[AT_CLASS],
                     .address = umad->addr};
}

void fab_requests_age(FabRequests *requests)
{
    g_clear_pointer(&requests->older, g_hash_table_unref);
    requests->older = g_steal_pointer(&requests->recent);
}

void fab_requests_clear(FabRequests *requests)
{
    g_clear_pointer(&requests->recent, g_hash_table_unref);
    g_clear_pointer(&requests->older, g_hash_table_unref);
}

void fab_requests_note(FabRequests *requests, const struct ib_user_mad *umad)
{
    const FabPort *port = requests->port;
    Request request = request_of(port, umad);
    uint64_t key = load(umad->data + AT_SA_KEY, 8), sa_key = fab_settings(port->node->fab)->sa_key;

    request.is_trusted = sa_key ? key == sa_key : key != 0;
    request.components = load(umad->data + AT_SA_MASK, 8);
    request.is_query = umad->data[AT_METHOD] != METHOD_SET && umad->data[AT_METHOD] != METHOD_DELETE;
    if (requests->recent && g_hash_table_size(requests->recent) == REMEMBERED_REQUESTS)
        fab_requests_age(requests);
    if (!requests->recent)
        requests->recent = g_hash_table_new_full(hash_request, requests_equal, g_free, NULL);
    g_hash_table_add(requests->recent, g_memdup2(&request, sizeof request));
}

static const char *wrong_part(const FabPort *port, const ib_mad_addr_t *asked, const ib_mad_addr_t *reply)
{
    if (reply->qpn != asked->qpn)
        return "QP";
    if (reply->sl != asked->sl)
        return "SL";
    if (reply->pkey_index != asked->pkey_index)
        return "P_Key index";
    if ((reply->path_bits ^ asked->path_bits) & port_lmc_mask(port))
        return "path bits";
    if (!reply->grh_present != !asked->grh_present ||
        (asked->grh_present && memcmp(reply->gid, asked->gid, sizeof asked->gid) != 0))
        return "GRH";
    return NULL;
}

static void check_table(FabProcess *process, const uint8_t *mad, size_t length, const RecordKind *kind, bool is_rmpp)
{
    unsigned offset = load16(mad + AT_SA_OFFSET), right = (kind->size + 7U) / 8;
    size_t data = length - SA_HEADER_END;

    if (!is_rmpp)
        fab_blame(process, FAB_RULE_TABLE_FORMAT, "a table of attribute 0x%x lacks the RMPP Active flag",
                  kind->attribute);
    else if (data == 0 ? offset != 0 : offset != right || data % (8 * right))
        fab_blame(process, FAB_RULE_TABLE_FORMAT,
                  "a table of attribute 0x%x has %zu bytes and AttributeOffset %u; that is %u for whole records and 0 "
                  "for none",
                  kind->attribute, data, offset, right);
}

static void check_secrets(FabProcess *process, const uint8_t *mad, size_t length, const RecordKind *kind)
{
    static const uint8_t zeros[64];

    for (size_t at = SA_HEADER_END; kind->secret && at + kind->size <= length; at += (kind->size + 7U) / 8 * 8)
        if (memcmp(mad + at + kind->secret_at, zeros, kind->secret_size) != 0) {
            fab_blame(process, FAB_RULE_SECRET_SHOWN, "a reply shows %s to a requester that may not see it",
                      kind->secret);
            return;
        }
}

static void check_sa_reply(FabProcess *process, const Request *request, const uint8_t *mad, size_t length, bool is_rmpp)
{
    uint8_t method = mad[AT_METHOD] % METHOD_RESPONSE;
    bool is_table = method == METHOD_GET_TABLE || method == METHOD_GET_MULTI;
    const RecordKind *kind = NULL;

    if (load(mad + AT_SA_KEY, 8))
        fab_blame(process, FAB_RULE_SECRET_SHOWN, "an SA reply has a nonzero SM_Key");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].attribute == load16(mad + AT_ATTRIBUTE))
            kind = &kinds[i];
    if (!kind || load16(mad + AT_STATUS))
        return;
    if (is_table)
        check_table(process, mad, length, kind, is_rmpp);
    /* What the requester wrote or named is no secret from it. */
    bool is_known = !request->is_query || (kind->attribute == MEMBER_RECORD && (request->components & MEMBER_PORT_GID));
    if (!is_known && (!request->is_trusted || kind->attribute == SM_INFO_RECORD))
        check_secrets(process, mad, is_table ? length : MIN(length, SA_HEADER_END + (size_t)kind->size), kind);
}

void fab_reply_check(const FabRequests *requests, FabProcess *process, const struct ib_user_mad *umad, size_t length,
                     bool is_rmpp)
{
    const FabPort *port = requests->port;
    Request reply = request_of(port, umad);
    const Request *request = requests->recent ? g_hash_table_lookup(requests->recent, &reply) : NULL;
    uint16_t attribute = load16(umad->data + AT_ATTRIBUTE);

    if (!request && requests->older)
        request = g_hash_table_lookup(requests->older, &reply);
    if (!request) {
        fab_blame(process, FAB_RULE_REPLY_TID,
                  "a reply for attribute 0x%x to LID %u has TID 0x%" G_GINT64_MODIFIER
                  "x, which no request from there had",
                  attribute, reply.lid, reply.tid);
        return;
    }
    if (is_smp(umad->data))
        return;
    const char *part = wrong_part(port, &request->address, &umad->addr);
    if (part)
        fab_blame(process, FAB_RULE_REPLY_ADDRESS,
                  "a reply for attribute 0x%x to LID %u does not have the request's %s", attribute, reply.lid, part);
    if (reply.mgmt_class != CLASS_SA)
        return;
    if (load16(umad->data + AT_STATUS) & STATUS_BUSY)
        fab_blame(process, FAB_RULE_BUSY, "the SA answered BUSY, which a Linux host takes as a final failure");
    if (length >= SA_HEADER_END)
        check_sa_reply(process, request, umad->data, length, is_rmpp);
}
