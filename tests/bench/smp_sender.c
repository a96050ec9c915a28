/* smp-sender COUNT WINDOW: sends so many SMPs to the nearest switch, with WINDOW on the wire, and prints the seconds
 * that they took. It looks at no answer, so no subnet manager can get through as many in less time. */
#include <err.h>
#include <glib.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdio.h>

enum { TIMEOUT_MS = 10000, PERMISSIVE_LID = 0xffff };

typedef struct {
    _Alignas(8) uint8_t bytes[sizeof(struct ib_user_mad) + sizeof(struct umad_smp)];
} Buffer;

int main(int count, char **arguments)
{
    guint64 total = 0, window = 0;

    if (count != 3 || !g_ascii_string_to_unsigned(arguments[1], 10, 1, UINT32_MAX, &total, NULL) ||
        !g_ascii_string_to_unsigned(arguments[2], 10, 1, UINT32_MAX, &window, NULL))
        errx(2, "usage: smp-sender COUNT WINDOW");
    int fd = umad_init() ? -1 : umad_open_port(NULL, 0);
    int agent = fd < 0 ? -1 : umad_register(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);

    if (agent < 0)
        errx(2, "no InfiniBand port; run it on a host of a simulated fabric");
    Buffer out = {0}, in;
    struct umad_smp *request = umad_get_mad(&out);

    *request = (struct umad_smp){.base_version = 1,
                                 .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                 .class_version = 1,
                                 .method = UMAD_METHOD_GET,
                                 .hop_cnt = 1,
                                 .attr_id = htobe16(UMAD_SM_ATTR_LINEAR_FT),
                                 .dr_slid = PERMISSIVE_LID,
                                 .dr_dlid = PERMISSIVE_LID,
                                 .initial_path = {0, 1}};
    umad_set_addr(&out, PERMISSIVE_LID, 0, 0, 0);
    int64_t start_us = g_get_monotonic_time();

    for (uint64_t sent = 0, answered = 0; answered < total; answered++) {
        int length = sizeof *request;

        for (; sent < total && sent < answered + window; sent++) {
            request->tid = htobe64(sent);
            if (umad_send(fd, agent, &out, sizeof *request, TIMEOUT_MS, 0))
                err(1, "umad_send");
        }
        if (umad_recv(fd, &in, &length, TIMEOUT_MS) < 0 || umad_status(&in))
            errx(1, "an SMP got no answer");
    }
    printf("%.6f\n", (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
    return 0;
}
