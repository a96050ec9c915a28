/* Preloaded in front of the model's library. That one makes each write wait for the model's process, where a kernel
 * returns at once, and the wait would be most of what the benchmark measures. Here an SA answer of one MAD is posted.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>
#include <poll.h>

#include "preload/protocol.h"

static int (*send_and_wait)(int, int, void *, int, int, int);
static int nowhere; /* For the model's reply. */

__attribute__((constructor)) static void start(void)
{
    *(void **)&send_and_wait = dlsym(RTLD_NEXT, "umad_send");
    nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    struct ib_user_mad *header = umad;
    RequestHeader request = {REQUEST_WRITE, 0, UMAD_HEADER_BYTES + (uint64_t)length};
    struct iovec parts[] = {{&request, sizeof request}, {umad, request.length}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    Attachments space;

    if (timeout_ms || request.length != UMAD_BYTES ||
        ((struct umad_hdr *)header->data)->mgmt_class != UMAD_CLASS_SUBN_ADM)
        return send_and_wait(portid, agentid, umad, length, timeout_ms, retries);
    header->agent_id = (uint32_t)agentid;
    header->timeout_ms = 0;
    header->retries = (uint32_t)retries;
    attach(&message, &space, &nowhere, 1);
    while (sendmsg(portid, &message, MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN && errno != EINTR)
            return -EIO;
        poll(&(struct pollfd){.fd = portid, .events = POLLOUT}, 1, -1);
    }
    return 0;
}
