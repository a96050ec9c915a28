#include "echo.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <unistd.h>

/* The same for both families. The kernel fills in the checksum and the identifier. */
typedef struct {
    uint8_t type, code;
    uint16_t checksum, identifier, number;
} Echo;

int echo_open(const Host *from, int family)
{
    host_enter(from);
    int echoes =
        socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6);

    if (echoes < 0)
        g_error("%s has no ping sockets; set net.ipv4.ping_group_range", from->name);
    if (setsockopt(echoes, SOL_SOCKET, SO_BINDTOIFINDEX, &from->index, sizeof from->index) == 0 &&
        bind(echoes, &host_address(from, family)->any, sizeof(Address)) == 0)
        return echoes;
    close(echoes);
    return -1;
}

/* One that cannot be sent is as good as lost. */
void echo_send(int echoes, const Address *to, uint16_t number)
{
    Echo echo = {.type = to->any.sa_family == AF_INET ? ICMP_ECHO : ICMP6_ECHO_REQUEST, .number = htons(number)};

    sendto(echoes, &echo, sizeof echo, 0, &to->any, sizeof *to);
}

static bool is_same(const Address *a, const Address *b)
{
    return a->any.sa_family == AF_INET ? a->ipv4.sin_addr.s_addr == b->ipv4.sin_addr.s_addr
                                       : memcmp(&a->ipv6.sin6_addr, &b->ipv6.sin6_addr, sizeof(struct in6_addr)) == 0;
}

bool echo_receive(int echoes, const Address *sender, uint16_t *number)
{
    Address source = {0};
    Echo reply;

    while (recvfrom(echoes, &reply, sizeof reply, 0, &source.any, &(socklen_t){sizeof source}) == sizeof reply)
        if (is_same(sender, &source)) {
            *number = ntohs(reply.number);
            return true;
        }
    return false;
}
