/* SMPs and SA requests on the local port. */
#include <err.h>
#include <string.h>

#include "probe.h"

static int fd, smp_agent, sa_agent;
static struct {
    _Alignas(8) uint8_t bytes[4096];
} out, in;

double now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

uint64_t digest(uint64_t seed, const void *data, size_t size)
{
    for (const uint8_t *byte = data; size--; byte++)
        seed = (seed ^ *byte) * 0x100000001b3ULL;
    return seed;
}

int field(uint8_t *attribute, enum MAD_FIELDS name)
{
    return (int)mad_get_field(attribute, 0, name);
}

void wire_open(void)
{
    fd = umad_init() ? -1 : umad_open_port(NULL, 0);
    if (fd < 0)
        errx(2, "no InfiniBand port");
    smp_agent = umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
    sa_agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, NULL);
    if (smp_agent < 0 || sa_agent < 0)
        errx(2, "cannot register MAD agents");
}

/* An answer, or with umad_status set, the header of a request that timed out. */
static void *receive(int timeout_ms)
{
    int length = (int)(sizeof(in) - umad_size());

    return umad_recv(fd, &in, &length, timeout_ms) < 0 ? NULL : umad_get_mad(&in);
}

static void send_get(const Path *path, uint16_t attribute, uint32_t modifier, uint32_t tid)
{
    struct umad_smp *request = umad_get_mad(&out);

    *request = (struct umad_smp){
        .base_version = 1,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = UMAD_METHOD_GET,
        .hop_cnt = path->hops,
        .tid = htobe64(tid),
        .attr_id = htobe16(attribute),
        .attr_mod = htobe32(modifier),
        .dr_slid = 0xffff,
        .dr_dlid = 0xffff,
    };
    memcpy(request->initial_path, path->ports, sizeof(path->ports));
    umad_set_addr(&out, 0xffff, 0, 0, 0);
    if (umad_send(fd, smp_agent, &out, sizeof(*request), 500, 3))
        err(2, "umad_send");
}

bool smp_get(const Path *path, uint16_t attribute, uint32_t modifier, uint32_t count, uint8_t *data)
{
    static uint32_t next_tid;
    uint32_t first_tid = next_tid;

    next_tid += count;
    for (uint32_t sent = 0, answered = 0; answered < count;) {
        for (; sent < count && sent < answered + WINDOW; sent++)
            send_get(path, attribute, modifier + sent, first_tid + sent);
        const struct umad_smp *answer = receive(3000);
        if (!answer)
            return false;
        uint32_t index = (uint32_t)be64toh(answer->tid) - first_tid;
        if (answer->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE || index >= count)
            continue; /* a late answer or timeout of an earlier request */
        if (umad_status(&in) || (be16toh(answer->status) & 0x7fff))
            return false;
        memcpy(data + index * sizeof(answer->data), answer->data, sizeof(answer->data));
        answered++;
    }
    return true;
}

void smp_must_get(const Path *path, uint16_t attribute, uint32_t modifier, uint32_t count, uint8_t *data)
{
    if (!smp_get(path, attribute, modifier, count, data))
        errx(2, "no answer for attribute 0x%x, modifier %u, %d hops away", attribute, modifier, path->hops);
}

void sa_send(int sm_lid, uint32_t tid, uint8_t method, uint16_t attribute, uint64_t mask, const void *record,
             size_t size)
{
    struct umad_sa_packet *request = umad_get_mad(&out);

    *request = (struct umad_sa_packet){
        .mad_hdr = {.base_version = 1,
                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                    .class_version = UMAD_SA_CLASS_VERSION,
                    .method = method,
                    .tid = htobe64(tid),
                    .attr_id = htobe16(attribute)},
        .comp_mask = htobe64(mask),
    };
    memcpy(request->data, record, size);
    umad_set_addr(&out, sm_lid, 1, 0, (int)UMAD_QKEY);
    if (umad_send(fd, sa_agent, &out, sizeof(*request), 2000, 0))
        err(2, "umad_send");
}

const struct umad_sa_packet *sa_receive(int timeout_ms)
{
    const struct umad_sa_packet *answer = receive(timeout_ms);

    return answer && !umad_status(&in) ? answer : NULL;
}
