#include "peer/hello.h"

#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/text.h"
#include "consensus.pb-c.h"

enum { PROTOCOL = 1 };

#define SAME_LIST "give every member the same --cluster and its own --name"

GBytes *hello_pack(const Cluster *cluster, unsigned receiver, uint64_t incarnation)
{
    Pb__LinkHello hello = PB__LINK_HELLO__INIT;
    char *names[CLUSTER_MAX_MEMBERS];

    for (unsigned i = 0; i < cluster->count; i++)
        names[i] = (char *)cluster->members[i].name;
    hello.protocol = PROTOCOL;
    hello.sender = (char *)cluster->members[cluster->self].name;
    if (receiver != HELLO_ANYONE)
        hello.receiver = (char *)cluster->members[receiver].name;
    hello.members = names;
    hello.n_members = cluster->count;
    hello.incarnation = incarnation;
    return message_pack(&hello.base);
}

bool hello_check(const Cluster *cluster, unsigned expected_sender, GBytes *message, Hello *hello, GError **error)
{
    scoped_message Pb__LinkHello *said = message_unpack(&pb__link_hello__descriptor, message);

    if (!said)
        return error_set(error, "its first message is malformed; check that it runs qsmd");
    if (said->protocol != PROTOCOL)
        return error_set(error, "it speaks protocol %u and this member %u; upgrade the older one", said->protocol,
                         PROTOCOL);

    g_autofree char *name = text_printable(said->sender);
    bool is_same_list = said->n_members == cluster->count;
    unsigned sender = cluster->self;
    for (unsigned i = 0; is_same_list && i < cluster->count; i++) {
        is_same_list = strcmp(said->members[i], cluster->members[i].name) == 0;
        if (strcmp(said->sender, cluster->members[i].name) == 0)
            sender = i;
    }
    if (!is_same_list)
        return error_set(error, "%.64s lists other members; " SAME_LIST, name);
    if (sender == cluster->self || (expected_sender != HELLO_ANYONE && sender != expected_sender))
        return error_set(error, "it calls itself %.64s; " SAME_LIST, name);
    if (*said->receiver && strcmp(said->receiver, cluster->members[cluster->self].name) != 0)
        return error_set(error, "%.64s expects another member at this address; " SAME_LIST, name);
    *hello = (Hello){sender, said->incarnation};
    return true;
}
