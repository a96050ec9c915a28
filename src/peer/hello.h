/* peer/hello.h: the first message on a link: who speaks to whom, in which protocol and cluster. No state. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "model/cluster.h"

enum { HELLO_ANYONE = CLUSTER_MAX_MEMBERS }; /* For a caller whose name is not known yet. */

typedef struct {
    unsigned member;
    uint64_t incarnation; /* Differs each time that member starts. */
} Hello;

GBytes *hello_pack(const Cluster *cluster, unsigned receiver, uint64_t incarnation);
/* `other_list` is the sender's if that is why it is refused, and otherwise has no seats. */
bool hello_check(const Cluster *cluster, unsigned expected_sender, GBytes *message, Hello *hello, Cluster *other_list,
                 GError **error);
