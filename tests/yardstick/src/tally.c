/* Preloaded into a subnet manager: counts the SMPs it sends, in the file named by SMP_TALLY.
 * The file is shared memory, so it can be read while the manager runs and after it is killed. */
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The order is the file format; tally.py reads it. */
enum {
    GETS,
    SETS,
    LFT_SETS,
    MFT_SETS,
    PKEY_SETS,
    PORT_SETS,
    ACTIVATIONS,
    REREGISTERS,
    LINK_DOWNS,
    LAST_SET_NS,
    LAST_LFT_NS,
    LAST_PKEY_NS,
    GETS_AT_LAST_LFT,
    FIELDS
};

/* Bytes of PortInfo, and values of PortState. */
enum { STATE_BYTE = 32, PHYSICAL_STATE_BYTE = 33, REREGISTER_BYTE = 51, DOWN = 1, ACTIVE = 4, PHYSICAL_LINK_UP = 5 };

static _Atomic uint64_t *tally;
static int (*next_send)(int, int, void *, int, int, int);

__attribute__((constructor)) static void map_tally(void)
{
    const char *path = getenv("SMP_TALLY");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

    next_send = dlsym(RTLD_NEXT, "umad_send");
    if (fd < 0)
        return;
    tally = mmap(NULL, FIELDS * sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static void count_port_set(const uint8_t *info)
{
    int state = info[STATE_BYTE] & 0xf, physical = info[PHYSICAL_STATE_BYTE] >> 4;

    tally[PORT_SETS]++;
    tally[ACTIVATIONS] += state == ACTIVE;
    tally[REREGISTERS] += info[REREGISTER_BYTE] >> 7;
    tally[LINK_DOWNS] += state == DOWN || (physical && physical != PHYSICAL_LINK_UP);
}

static void count_set(const struct umad_smp *smp)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;

    tally[SETS]++;
    tally[LAST_SET_NS] = ns;
    switch (be16toh(smp->attr_id)) {
    case UMAD_SM_ATTR_LINEAR_FT:
        tally[LFT_SETS]++;
        tally[LAST_LFT_NS] = ns;
        tally[GETS_AT_LAST_LFT] = tally[GETS];
        break;
    case UMAD_SM_ATTR_MCAST_FT:
        tally[MFT_SETS]++;
        break;
    case UMAD_SM_ATTR_PKEY_TABLE:
        tally[PKEY_SETS]++;
        tally[LAST_PKEY_NS] = ns;
        break;
    case UMAD_SM_ATTR_PORT_INFO:
        count_port_set(smp->data);
        break;
    }
}

int umad_send(int fd, int agent, void *umad, int length, int timeout_ms, int retries)
{
    const struct umad_smp *smp = umad_get_mad(umad);

    if (tally && (smp->mgmt_class & 0x7f) == UMAD_CLASS_SUBN_LID_ROUTED) {
        if (smp->method == UMAD_METHOD_GET)
            tally[GETS]++;
        else if (smp->method == UMAD_METHOD_SET)
            count_set(smp);
    }
    return next_send(fd, agent, umad, length, timeout_ms, retries);
}
