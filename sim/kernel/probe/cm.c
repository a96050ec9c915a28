#include "cm.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <unistd.h>

#define DEVICE_PATH "/dev/infiniband/rdma_cm"

enum { TIMEOUT_MS = 1000, UD_QUEUE_PAIR = 4 };
/* The kernel's headers for programs leave out the numbers of the events. */
enum { ADDRESS_RESOLVED = 0, ROUTE_RESOLVED = 2, MULTICAST_JOINED = 12 };

static bool command(int cm, uint32_t code, const void *arguments, size_t size, size_t response_size)
{
    struct {
        struct rdma_ucm_cmd_hdr header;
        uint8_t arguments[sizeof(struct rdma_ucm_resolve_addr)];
    } message = {{code, (uint16_t)size, (uint16_t)response_size}, {0}};

    memcpy(message.arguments, arguments, size);
    return write(cm, &message, sizeof message.header + size) > 0;
}

int cm_open(void)
{
    int cm = open(DEVICE_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);

    if (cm < 0)
        g_error("%s: %s", DEVICE_PATH, g_strerror(errno));
    return cm;
}

static void finish(int cm, CmRequest *request, CmOutcome outcome)
{
    struct rdma_ucm_destroy_id_resp response;
    struct rdma_ucm_destroy_id destroy = {.response = (uintptr_t)&response, .id = request->id};

    request->outcome = outcome;
    if (outcome != CM_JOINED)
        command(cm, RDMA_USER_CM_CMD_DESTROY_ID, &destroy, sizeof destroy, sizeof response);
}

void cm_start(int cm, CmRequest *request, const Host *from, const Address *target)
{
    struct rdma_ucm_create_id_resp created = {0};
    struct rdma_ucm_create_id create = {
        .uid = (uintptr_t)request, .response = (uintptr_t)&created, .ps = RDMA_PS_UDP, .qp_type = UD_QUEUE_PAIR};

    host_enter(from);
    if (!command(cm, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof create, sizeof created))
        g_error("rdma_cm gives no id: %s", g_strerror(errno));
    *request = (CmRequest){created.id, *target, IN_MULTICAST(ntohl(target->ipv4.sin_addr.s_addr)), CM_PENDING,
                           g_get_monotonic_time()};
    struct rdma_ucm_resolve_ip resolve = {from->ipv4.ipv6, target->ipv6, created.id, TIMEOUT_MS};

    if (!command(cm, RDMA_USER_CM_CMD_RESOLVE_IP, &resolve, sizeof resolve, 0))
        finish(cm, request, CM_FAILED);
}

static bool ask_the_sa(int cm, const CmRequest *request)
{
    struct rdma_ucm_create_id_resp joined;
    struct rdma_ucm_join_ip_mcast join = {(uintptr_t)&joined, (uintptr_t)request, request->target.ipv6, request->id};
    struct rdma_ucm_resolve_route resolve = {request->id, TIMEOUT_MS};

    return request->is_join ? command(cm, RDMA_USER_CM_CMD_JOIN_IP_MCAST, &join, sizeof join, sizeof joined)
                            : command(cm, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &resolve, sizeof resolve, 0);
}

CmRequest *cm_next(int cm)
{
    struct rdma_ucm_event_resp event = {0};
    struct rdma_ucm_get_event get = {(uintptr_t)&event};

    while (command(cm, RDMA_USER_CM_CMD_GET_EVENT, &get, sizeof get, sizeof event)) {
        CmRequest *request = (CmRequest *)(uintptr_t)event.uid;

        if (!request || (event.event == ADDRESS_RESOLVED && ask_the_sa(cm, request)))
            continue;
        finish(cm, request,
               event.event == ROUTE_RESOLVED     ? CM_ROUTED
               : event.event == MULTICAST_JOINED ? CM_JOINED
                                                 : CM_FAILED);
        return request;
    }
    return NULL;
}
