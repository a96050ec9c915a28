#include "qsmd/hazards.h"

#include <ifaddrs.h>
#include <linux/magic.h>
#include <net/if_arp.h>
#include <netdb.h>
#include <netpacket/packet.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

static void warn_of_folder(const char *path)
{
    struct statfs system;

    if (statfs(path, &system) != 0)
        return;
    if (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC)
        g_warning("data folder at risk path=\"%s\" reason=\"it is in memory, so a power cut loses it; put data_dir "
                  "on a local disk\"",
                  path);
    if (system.f_type == NFS_SUPER_MAGIC)
        g_warning("data folder at risk path=\"%s\" reason=\"it is on NFS, which may need the fabric that it is to "
                  "bring up; put data_dir on a local disk\"",
                  path);
}

/* Connecting a datagram socket chooses a route, and sends nothing. */
static bool find_source(const ClusterMember *peer, struct sockaddr_storage *source)
{
    g_autofree char *port = g_strdup_printf("%u", peer->port);
    struct addrinfo *found = NULL;
    socklen_t size = sizeof *source;

    if (getaddrinfo(peer->host, port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found) != 0)
        return false;
    int fd = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool has_route = fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) == 0 &&
                     getsockname(fd, (struct sockaddr *)source, &size) == 0;

    if (fd >= 0)
        close(fd);
    freeaddrinfo(found);
    return has_route;
}

static bool has_address(const struct ifaddrs *entry, const struct sockaddr_storage *address)
{
    const void *own = entry->ifa_addr;

    if (!own || entry->ifa_addr->sa_family != address->ss_family)
        return false;
    if (address->ss_family == AF_INET)
        return ((const struct sockaddr_in *)own)->sin_addr.s_addr ==
               ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    return memcmp(((const struct sockaddr_in6 *)own)->sin6_addr.s6_addr,
                  ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr, sizeof(struct in6_addr)) == 0;
}

/* `label` may be an alias, as ib0:1. */
static bool is_infiniband(const struct ifaddrs *entries, const char *label)
{
    g_autofree char *name = g_strndup(label, strcspn(label, ":"));

    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET && g_str_equal(entry->ifa_name, name))
            return ((const struct sockaddr_ll *)entry->ifa_addr)->sll_hatype == ARPHRD_INFINIBAND;
    return false;
}

static bool warn_of_peer(const ClusterMember *peer)
{
    struct sockaddr_storage source = {0};
    struct ifaddrs *entries = NULL;

    if (!find_source(peer, &source) || getifaddrs(&entries) != 0)
        return false;
    const struct ifaddrs *entry = entries;

    while (entry && !has_address(entry, &source))
        entry = entry->ifa_next;
    bool is_at_risk = entry && is_infiniband(entries, entry->ifa_name);

    if (is_at_risk)
        g_warning("peer on IPoIB name=%s interface=%s reason=\"the quorum would need the fabric that it manages; "
                  "give an Ethernet address in cluster\"",
                  peer->name, entry->ifa_name);
    freeifaddrs(entries);
    return is_at_risk;
}

/* At boot there may be no DNS yet, and IPoIB has no route before the subnet is up. So it looks more than once. */
static void *watch_peers(void *data)
{
    static const unsigned pauses_s[] = {0, 60, 600};
    g_autofree Cluster *cluster = data;
    bool has_warned[CLUSTER_MAX_MEMBERS] = {0};

    for (unsigned round = 0; round < G_N_ELEMENTS(pauses_s); round++) {
        g_usleep((gulong)pauses_s[round] * G_USEC_PER_SEC);
        FOR_EACH_MEMBER (i, cluster)
            if (i != cluster->self && !has_warned[i])
                has_warned[i] = warn_of_peer(&cluster->members[i]);
    }
    return NULL;
}

void hazards_warn(const Options *options, const Cluster *cluster)
{
    warn_of_folder(options->data_dir);
    if (cluster_size(cluster) > 1)
        g_thread_unref(g_thread_new("hazards", watch_peers, g_memdup2(cluster, sizeof *cluster)));
}
