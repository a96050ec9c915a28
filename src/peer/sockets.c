#include "peer/sockets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

enum { FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC, BACKLOG = 128 };

static int give_up(int fd)
{
    int code = errno;

    close(fd);
    errno = code;
    return -1;
}

/* At boot the host may not have its address yet, and the fabric must not wait for that. */
static bool bind_early(int fd, const struct addrinfo *found, const char *address)
{
    if (bind(fd, found->ai_addr, found->ai_addrlen) == 0)
        return true;
    if (errno != EADDRNOTAVAIL)
        return false;
    g_warning("this host does not have its address yet address=%s remedy=\"if that lasts, check --name and --cluster\"",
              address);
    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    return bind(fd, found->ai_addr, found->ai_addrlen) == 0;
}

static int listen_on(const char *address, uint16_t port)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *found = NULL;
    g_autofree char *service = g_strdup_printf("%u", port);

    if (getaddrinfo(address, service, &hints, &found) != 0) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | FLAGS, 0);
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        if (found->ai_family == AF_INET6)
            setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
        if (!bind_early(fd, found, address) || listen(fd, BACKLOG) != 0)
            fd = give_up(fd);
    }
    freeaddrinfo(found);
    return fd;
}

int socket_listen(const ClusterMember *self, GError **error)
{
    const char *host = strcmp(self->host, "localhost") == 0 ? "127.0.0.1" : self->host;
    bool is_address = g_hostname_is_ip_address(host) || strchr(host, ':');
    int fd = listen_on(is_address ? host : "::", self->port);

    if (fd < 0 && !is_address && errno == EAFNOSUPPORT)
        fd = listen_on("0.0.0.0", self->port);
    if (fd < 0)
        error_set(error, "cannot listen on %s port %u: %s; %s", self->host, self->port, g_strerror(errno),
                  errno == EADDRINUSE ? "stop the program that uses the port, or choose another in --cluster"
                                      : "check that --name and --cluster give an address and port of this host");
    return fd;
}

int socket_dial(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | FLAGS, 0);

    if (fd < 0)
        return -1;
    /* The port that the kernel picks for this end must not keep a member on this host from listening there. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS ? fd : give_up(fd);
}

int socket_accept(int listener, char caller[NI_MAXHOST])
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int fd = accept4(listener, (struct sockaddr *)&address, &size, FLAGS);

    if (fd >= 0 && getnameinfo((struct sockaddr *)&address, size, caller, NI_MAXHOST, NULL, 0, NI_NUMERICHOST) != 0)
        g_strlcpy(caller, "unknown", NI_MAXHOST);
    return fd;
}
