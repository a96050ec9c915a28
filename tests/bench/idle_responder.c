/* Stands in for a subnet administrator and does no work: each request goes back as its own answer. What it costs is
 * what any manager pays to libibumad, the kernel and the simulator. SIGTERM ends it. */
#include <err.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { BATCH = 64, POLL_MS = 50 };

typedef struct {
    _Alignas(8) uint8_t header[sizeof(struct ib_user_mad)];
    struct umad_sa_packet mad;
} Packet;

static volatile sig_atomic_t is_stopped;

static void stop(int number)
{
    is_stopped = number;
}

static void answer_all(int fd, int agent)
{
    Packet packets[BATCH];
    unsigned count = 0;

    while (count < BATCH && umad_recv(fd, &packets[count], &(int){sizeof packets->mad}, 0) >= 0)
        count++;
    for (Packet *packet = packets; packet < packets + count; packet++) {
        struct umad_hdr *header = &packet->mad.mad_hdr;

        if (header->mgmt_class != UMAD_CLASS_SUBN_ADM || umad_status(packet))
            continue;
        header->method |= UMAD_METHOD_RESP_MASK;
        umad_send(fd, agent, packet, sizeof packet->mad, 0, 0);
    }
}

int main(void)
{
    long methods[16 / sizeof(long)] = {1L << UMAD_METHOD_GET};
    int fd = umad_open_port(NULL, 0);
    char issm_path[PATH_MAX];

    if (fd < 0 || umad_get_issm_path(NULL, 0, issm_path, sizeof issm_path) < 0)
        errx(1, "no InfiniBand port");
    /* Under ibsim, a trap that finds no agent crashes the process. */
    umad_register(fd, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, methods);
    umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, methods);
    int agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, methods);
    int issm = open(issm_path, O_RDWR | O_NONBLOCK);

    if (agent < 0 || issm < 0)
        errx(1, "another subnet manager runs on this port");
    signal(SIGTERM, stop);
    while (!is_stopped)
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, POLL_MS) > 0)
            answer_all(fd, agent);
    close(issm);
    return 0;
}
