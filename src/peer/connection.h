/* peer/connection.h: one TCP connection that carries messages in TLS 1.3 under the cluster key. Its loop owns it. */
#pragma once
#include <uv.h>

#include "peer/key.h"

typedef struct Connection Connection;
typedef struct Credentials Credentials;

Credentials *credentials_new(const ClusterKey *key, GError **error);
void credentials_free(Credentials *credentials); /* After its connections are closed. */

/* Called from the loop, never from the functions below. Each may close the connection. */
typedef struct {
    void (*secured)(void *user); /* The other end has the key. */
    /* `message` is NULL for a frame that completes none. */
    void (*received)(void *user, uint8_t channel, GBytes *message);
    void (*failed)(void *user, const char *reason); /* Must close the connection. */
} ConnectionHooks;

/* Takes a non-blocking socket, which is still connecting if `is_dialled`. NULL, with the socket closed, on failure. */
Connection *connection_new(uv_loop_t *loop, int fd, bool is_dialled, Credentials *credentials,
                           const ConnectionHooks *hooks, void *user);
void connection_close(Connection *connection); /* No hook is called after this. */

/* Both only once it is secured. */
void connection_send(Connection *connection, uint8_t channel, GBytes *message);
void connection_send_sign_of_life(Connection *connection);
