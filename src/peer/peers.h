/* peer/peers.h: links to the other members, over TLS 1.3 with the cluster key. One libuv loop owns them. */
#pragma once
#include <uv.h>

#include "model/cluster.h"
#include "peer/key.h"

typedef struct Peers Peers;

enum { PEER_MAX_MESSAGE_BYTES = 32 << 20 };

/* `member` is an index into the Cluster. */
typedef struct {
    void (*received)(void *user, unsigned member, uint8_t channel, GBytes *message);
    void (*link_changed)(void *user, unsigned member, bool is_up);
    void (*other_list)(void *user, const Cluster *list); /* Of a caller that has the key, and got no link. Or NULL. */
    void *user;
} PeersHooks;

/* Listens and keeps dialling. A member with no address does neither, and needs no key. A member that is listed by
 * address listens there; one that is listed by DNS name listens on every address, as that name may not resolve here, or
 * not yet. */
Peers *peers_new(uv_loop_t *loop, const Cluster *cluster, const ClusterKey *key, const PeersHooks *hooks,
                 GError **error);
void peers_set_cluster(Peers *peers, const Cluster *cluster); /* Ends the links of seats that have changed hands. */
void peers_close(Peers *peers); /* No hook is called after this. Frees itself as the loop runs on. */

/* In order within a channel while the link lasts. Channels take turns, so a large message delays only its own.
 * Dropped if the link is down; a member that has stopped reading loses its link. Calls no hook. */
void peers_send(Peers *peers, unsigned member, uint8_t channel, GBytes *message);
