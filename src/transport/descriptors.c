#include "transport/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad_sa.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

enum { RMPP_RETRIES = 3 };

#define METHOD(method) (1L << (method))
#define SMP_METHODS (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_METHOD_TRAP))
#define SA_METHODS                                                                                                     \
    (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_SA_METHOD_GET_TABLE) |                            \
     METHOD(UMAD_SA_METHOD_GET_MULTI) | METHOD(UMAD_SA_METHOD_DELETE))

static const struct {
    Channel channel;
    uint8_t mgmt_class, version, rmpp_version;
    long methods;
} agents[AGENTS] = {
    {CHANNEL_SMP, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, SMP_METHODS},
    {CHANNEL_SMP, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, SMP_METHODS},
    {CHANNEL_SA, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, SA_METHODS},
};

void descriptors_init(Descriptors *held)
{
    memset(held->umad, -1, sizeof held->umad);
    memset(held->agent_ids, -1, sizeof held->agent_ids);
    held->issm = -1;
}

int descriptors_send(const Descriptors *held, uint8_t mgmt_class, MadBuffer *buffer, int timeout_ms)
{
    for (size_t agent = 0; agent < AGENTS; agent++) {
        if (agents[agent].mgmt_class != mgmt_class)
            continue;
        /* The kernel resends a lost segment of a table only if it may retry. All else is retried behind the fence. */
        int retries = agents[agent].rmpp_version && !timeout_ms ? RMPP_RETRIES : 0;
        int fd = held->umad[agents[agent].channel];

        errno = 0;
        return umad_send(fd, held->agent_ids[agent], buffer->header, (int)buffer->size, timeout_ms, retries) < 0 ? errno
                                                                                                                 : 0;
    }
    return EINVAL;
}

static bool explain_open_failure(const LocalPort *local, const char *device, int failure, GError **error)
{
    if (failure == EACCES || failure == EPERM)
        return error_set(error,
                         "no permission to open the %s device of %s; run as root, or give this user "
                         "/dev/infiniband/%s* with a udev rule",
                         device, local->name, device);
    if (failure == EAGAIN)
        return error_set(error,
                         "the %s device of %s is busy: another subnet manager runs on this port; stop it "
                         "(fuser -v /dev/infiniband/%s* names it), or choose another port with --guid",
                         device, local->name, device);
    g_set_error(error, QSM_ERROR, failure == ENOENT || failure == ENODEV ? QSM_ERROR_ABSENT : QSM_ERROR_FAILED,
                "cannot open the %s device of %s: %s; check that /dev/infiniband/%s* exists here, and see dmesg",
                device, local->name, g_strerror(failure), device);
    return false;
}

bool descriptors_open_issm(Descriptors *held, const LocalPort *local, GError **error)
{
    held->issm = open(held->issm_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return held->issm >= 0 || explain_open_failure(local, "issm", errno, error);
}

void descriptors_close_issm(Descriptors *held)
{
    if (held->issm >= 0)
        close(held->issm);
    held->issm = -1;
}

void descriptors_close_legacy(const Pb__Restart__Port *legacy)
{
    if (!legacy)
        return;
    close(legacy->issm);
    for (size_t i = 0; i < legacy->n_umads; i++)
        close(legacy->umads[i]);
}

static bool adopt(Descriptors *held, const LocalPort *local, const Pb__Restart__Port *legacy)
{
    if (!legacy || legacy->guid != local->guid || legacy->n_umads != CHANNELS || legacy->n_agents != AGENTS)
        return false;
    /* libibumad learns the size of the kernel's header only by opening a port. */
    int lesson = umad_open_port(local->ca_name, local->number);

    if (lesson < 0)
        return false;
    umad_close_port(lesson);
    memcpy(held->umad, legacy->umads, sizeof held->umad);
    memcpy(held->agent_ids, legacy->agents, sizeof held->agent_ids);
    held->issm = legacy->issm;
    fcntl(held->issm, F_SETFD, FD_CLOEXEC);
    return true;
}

/* IsSM comes last: it invites requests, and the kernel would refuse those that find no agent. */
static bool open_afresh(Descriptors *held, const LocalPort *local, bool is_observer, GError **error)
{
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        errno = ENODEV;
        held->umad[channel] = umad_open_port(local->ca_name, local->number);
        if (held->umad[channel] < 0)
            return explain_open_failure(local, "umad", errno, error);
    }
    for (size_t agent = 0; agent < AGENTS; agent++) {
        long methods[16 / sizeof(long)] = {agents[agent].methods};

        if (is_observer && agents[agent].channel == CHANNEL_SA)
            continue;
        held->agent_ids[agent] =
            umad_register(held->umad[agents[agent].channel], agents[agent].mgmt_class, agents[agent].version,
                          agents[agent].rmpp_version, is_observer ? NULL : methods);
        if (held->agent_ids[agent] < 0)
            return error_set(error,
                             "cannot register for MAD class 0x%02x on %s: another subnet manager owns it; stop "
                             "that one (such as opensm), or choose another port with --guid",
                             agents[agent].mgmt_class, local->name);
    }
    return is_observer || descriptors_open_issm(held, local, error);
}

bool descriptors_acquire(Descriptors *held, const LocalPort *local, bool is_observer, const Pb__Restart__Port *legacy,
                         GError **error)
{
    bool has_module = umad_get_issm_path(local->ca_name, local->number, held->issm_path, sizeof held->issm_path) >= 0;

    if (has_module && adopt(held, local, legacy))
        return true;
    descriptors_close_legacy(legacy);
    if (!has_module)
        g_set_error(error, QSM_ERROR, QSM_ERROR_ABSENT,
                    "%s has no umad device: the ib_umad module is not loaded; run modprobe ib_umad", local->name);
    else if (open_afresh(held, local, is_observer, error))
        return true;
    descriptors_release(held);
    return false;
}

void descriptors_release(Descriptors *held)
{
    for (size_t agent = 0; agent < AGENTS; agent++)
        if (held->agent_ids[agent] >= 0)
            umad_unregister(held->umad[agents[agent].channel], held->agent_ids[agent]);
    for (size_t channel = 0; channel < CHANNELS; channel++)
        if (held->umad[channel] >= 0)
            umad_close_port(held->umad[channel]);
    descriptors_init(held);
}

void descriptors_bequeath(Descriptors *held, const LocalPort *local, Pb__Restart__Port *legacy)
{
    pb__restart__port__init(legacy);
    legacy->guid = local->guid;
    legacy->umads = held->umad;
    legacy->n_umads = CHANNELS;
    legacy->agents = held->agent_ids;
    legacy->n_agents = AGENTS;
    legacy->issm = held->issm;
}
