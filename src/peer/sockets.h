/* peer/sockets.h: non-blocking, close-on-exec TCP sockets for links. No state. */
#pragma once
#include <glib.h>
#include <netdb.h>

#include "model/cluster.h"

/* Each returns a descriptor, or -1. The last two then set errno. */
int socket_listen(const ClusterMember *self, GError **error);
int socket_dial(const struct addrinfo *address);
int socket_accept(int listener, char caller[NI_MAXHOST]);
