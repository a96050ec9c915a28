/* probe/host.h: one IPoIB interface of one host of the guest. A host is the network namespace of that name. */
#pragma once
#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} Address;

typedef struct {
    const char *name, *interface;
    unsigned index;
    Address ipv4, ipv6; /* The family is AF_UNSPEC if it has no such address. */
} Host;

bool host_exists(const char *name);
/* Reads the interface as it is now. False if it is missing, as it is while its adapter resets. */
bool host_read(Host *host, const char *name, const char *interface);
void host_enter(const Host *host); /* Sockets and rdma_cm ids that are made from now on are the host's. */
const Address *host_address(const Host *host, int family);
void host_forget_neighbour(const Host *host, const Address *neighbour);
