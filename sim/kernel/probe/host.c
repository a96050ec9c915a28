#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <unistd.h>

#define NAMESPACES "/run/netns"

bool host_exists(const char *name)
{
    g_autofree char *path = g_build_filename(NAMESPACES, name, NULL);

    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

void host_enter(const Host *host)
{
    g_autofree char *path = g_build_filename(NAMESPACES, host->name, NULL);
    int namespace = open(path, O_RDONLY | O_CLOEXEC);

    if (namespace < 0 || setns(namespace, CLONE_NEWNET) != 0)
        g_error("cannot enter %s: %s", path, g_strerror(errno));
    close(namespace);
}

bool host_read(Host *host, const char *name, const char *interface)
{
    struct ifaddrs *all = NULL;

    *host = (Host){.name = name, .interface = interface};
    host_enter(host);
    host->index = if_nametoindex(interface);
    if (!host->index || getifaddrs(&all) != 0)
        return false;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        const Address *address = (const Address *)each->ifa_addr;

        if (!address || !g_str_equal(each->ifa_name, interface))
            continue;
        if (address->any.sa_family == AF_INET)
            host->ipv4.ipv4 = address->ipv4;
        else if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr))
            host->ipv6.ipv6 = address->ipv6;
    }
    freeifaddrs(all);
    return true;
}

const Address *host_address(const Host *host, int family)
{
    return family == AF_INET ? &host->ipv4 : &host->ipv6;
}

void host_forget_neighbour(const Host *host, const Address *neighbour)
{
    bool is_ipv4 = neighbour->any.sa_family == AF_INET;
    size_t length = is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    struct {
        struct nlmsghdr header;
        struct ndmsg entry;
        struct rtattr attribute;
        uint8_t address[sizeof(struct in6_addr)];
    } request = {{(uint32_t)NLMSG_LENGTH(sizeof(struct ndmsg) + RTA_LENGTH(length)), RTM_DELNEIGH,
                  NLM_F_REQUEST | NLM_F_ACK, 0, 0},
                 {.ndm_family = (uint8_t)neighbour->any.sa_family, .ndm_ifindex = (int)host->index},
                 {(unsigned short)RTA_LENGTH(length), NDA_DST},
                 {0}};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } answer = {0};

    memcpy(request.address, is_ipv4 ? (const void *)&neighbour->ipv4.sin_addr : &neighbour->ipv6.sin6_addr, length);
    host_enter(host);
    int routing = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (send(routing, &request, request.header.nlmsg_len, 0) < 0 || recv(routing, &answer, sizeof answer, 0) < 0)
        answer.result.error = -errno;
    close(routing);
    /* An entry that stayed would let a dead broadcast group pass. */
    if (answer.result.error && answer.result.error != -ENOENT && answer.result.error != -ENODEV)
        g_error("%s cannot forget a neighbour: %s", host->name, g_strerror(-answer.result.error));
}
