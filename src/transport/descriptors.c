#include "transport/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

enum { RMPP_RETRIES = 3 };

/* The classes that version 0.2.0 hands over and takes back, as it registers them. */
static const Channel old_smps = {.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED, .version = 1, .methods = 0x26};
static const Channel old_sa = {.mgmt_class = UMAD_CLASS_SUBN_ADM, .version = 2, .methods = 0x340006};

void descriptors_init(Descriptors *held)
{
    const MadClass *class = NULL;

    for (held->count = 0; (class = mad_class_at(held->count)); held->count++) {
        Channel *channel = held->listed[held->count] = &held->channels[held->count];

        pb__restart__channel__init(channel);
        channel->mgmt_class = class->mgmt_class;
        channel->version = class->version;
        channel->methods = class->methods;
        channel->umad = channel->agent = channel->directed_agent = -1;
    }
    held->issm = -1;
}

int descriptors_send(const Descriptors *held, uint8_t mgmt_class, MadBuffer *buffer, int timeout_ms)
{
    bool is_directed = mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;

    for (unsigned i = 0; i < held->count; i++) {
        const Channel *channel = &held->channels[i];

        if (channel->mgmt_class != (is_directed ? UMAD_CLASS_SUBN_LID_ROUTED : mgmt_class))
            continue;
        /* The kernel resends a lost segment of a table only if it may retry. All else is retried behind the fence. */
        int retries = !timeout_ms && mad_class_at(i)->rmpp_version ? RMPP_RETRIES : 0;
        int agent = is_directed ? channel->directed_agent : channel->agent;

        errno = 0;
        return umad_send(channel->umad, agent, buffer->header, (int)buffer->size, timeout_ms, retries) < 0 ? errno : 0;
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

/* NULL unless this build registers that class in the same way. */
static Channel *find_channel(Descriptors *held, const Channel *like)
{
    for (Channel *channel = held->channels; channel < held->channels + held->count; channel++)
        if (channel->mgmt_class == like->mgmt_class && channel->version == like->version &&
            channel->methods == like->methods)
            return channel;
    return NULL;
}

static void adopt_channel(Descriptors *held, const Channel *like, int umad, int agent, int directed_agent)
{
    Channel *channel = held ? find_channel(held, like) : NULL;

    if (!channel) {
        close(umad);
        return;
    }
    channel->umad = umad;
    channel->agent = agent;
    channel->directed_agent = directed_agent;
}

/* Closes each descriptor that `held` has no use for. It may be NULL. */
static void adopt(Descriptors *held, const Pb__Restart__Port *legacy)
{
    for (size_t i = 0; i < legacy->n_channels; i++) {
        const Channel *channel = legacy->channels[i];

        adopt_channel(held, channel, channel->umad, channel->agent, channel->directed_agent);
    }
    if (!legacy->n_channels && legacy->n_umads == 2 && legacy->n_agents == 3) {
        adopt_channel(held, &old_smps, legacy->umads[0], legacy->agents[1], legacy->agents[0]);
        adopt_channel(held, &old_sa, legacy->umads[1], legacy->agents[2], -1);
    }
    if (held && fcntl(legacy->issm, F_SETFD, FD_CLOEXEC) == 0)
        held->issm = legacy->issm;
    else
        close(legacy->issm);
}

void descriptors_close_legacy(const Pb__Restart__Port *legacy)
{
    if (legacy)
        adopt(NULL, legacy);
}

/* libibumad learns the size of the kernel's header only by opening a port. */
static bool learn_header_size(const LocalPort *local)
{
    int umad = umad_open_port(local->ca_name, local->number);

    return umad >= 0 && umad_close_port(umad) == 0;
}

static int register_agent(const Channel *channel, const MadClass *class, uint8_t mgmt_class, bool is_observer)
{
    long methods[16 / sizeof(long)] = {(long)class->methods};

    return umad_register(channel->umad, mgmt_class, class->version, class->rmpp_version, is_observer ? NULL : methods);
}

static bool open_channel(Channel *channel, const MadClass *class, const LocalPort *local, bool is_observer,
                         GError **error)
{
    bool is_for_smps = class->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;

    errno = ENODEV;
    channel->umad = umad_open_port(local->ca_name, local->number);
    if (channel->umad < 0)
        return explain_open_failure(local, "umad", errno, error);
    if (is_for_smps)
        channel->directed_agent = register_agent(channel, class, UMAD_CLASS_SUBN_DIRECTED_ROUTE, is_observer);
    if (!is_for_smps || channel->directed_agent >= 0)
        channel->agent = register_agent(channel, class, class->mgmt_class, is_observer);
    return channel->agent >= 0 ||
           error_set(error,
                     "cannot register for MAD class 0x%02x on %s: another subnet manager owns it; stop that one (such "
                     "as opensm), or choose another port with --guid",
                     class->mgmt_class, local->name);
}

/* IsSM comes last: it invites requests, and the kernel would refuse those that find no agent. */
static bool open_the_rest(Descriptors *held, const LocalPort *local, bool is_observer, GError **error)
{
    for (unsigned i = 0; i < held->count; i++)
        if (held->channels[i].umad < 0 && !open_channel(&held->channels[i], mad_class_at(i), local, is_observer, error))
            return false;
    return is_observer || held->issm >= 0 || descriptors_open_issm(held, local, error);
}

bool descriptors_acquire(Descriptors *held, const LocalPort *local, bool is_observer, const Pb__Restart__Port *legacy,
                         GError **error)
{
    bool has_module = umad_get_issm_path(local->ca_name, local->number, held->issm_path, sizeof held->issm_path) >= 0;

    if (legacy)
        adopt(has_module && legacy->guid == local->guid && learn_header_size(local) ? held : NULL, legacy);
    if (!has_module)
        g_set_error(error, QSM_ERROR, QSM_ERROR_ABSENT,
                    "%s has no umad device: the ib_umad module is not loaded; run modprobe ib_umad", local->name);
    else if (open_the_rest(held, local, is_observer, error))
        return true;
    descriptors_release(held);
    return false;
}

void descriptors_release(Descriptors *held)
{
    descriptors_close_issm(held);
    for (const Channel *channel = held->channels; channel < held->channels + held->count; channel++) {
        if (channel->directed_agent >= 0)
            umad_unregister(channel->umad, channel->directed_agent);
        if (channel->agent >= 0)
            umad_unregister(channel->umad, channel->agent);
    }
    for (const Channel *channel = held->channels; channel < held->channels + held->count; channel++)
        if (channel->umad >= 0)
            umad_close_port(channel->umad);
    descriptors_init(held);
}

void descriptors_hand_over(Descriptors *held, const LocalPort *local, Pb__Restart__Port *legacy)
{
    const Channel *smps = find_channel(held, &old_smps), *sa = find_channel(held, &old_sa);

    pb__restart__port__init(legacy);
    legacy->guid = local->guid;
    legacy->issm = held->issm;
    legacy->channels = held->listed;
    legacy->n_channels = held->count;
    g_assert(smps && sa); /* A build that changes either must decide what 0.2.0 gets. */

    const int umads[] = {smps->umad, sa->umad}, agents[] = {smps->directed_agent, smps->agent, sa->agent};

    legacy->umads = memcpy(held->old_umads, umads, sizeof umads);
    legacy->agents = memcpy(held->old_agents, agents, sizeof agents);
    legacy->n_umads = G_N_ELEMENTS(held->old_umads);
    legacy->n_agents = G_N_ELEMENTS(held->old_agents);
}
