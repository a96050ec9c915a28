#include "peer/hello.h"

#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/text.h"
#include "consensus.pb-c.h"
#include "model/cluster_record.h"

enum { PROTOCOL = 1 };

#define SAME_LIST "give every member the same --cluster and its own --name"

GBytes *hello_pack(const Cluster *cluster, unsigned receiver, uint64_t incarnation)
{
    Pb__LinkHello hello = PB__LINK_HELLO__INIT;
    ClusterRecord list;

    cluster_record_init(&list, cluster);
    hello.protocol = PROTOCOL;
    hello.sender = list.names[cluster->self];
    if (receiver != HELLO_ANYONE)
        hello.receiver = list.names[receiver];
    hello.members = list.names;
    hello.n_members = cluster->count;
    hello.list = &list.members;
    hello.incarnation = incarnation;
    return message_pack(&hello.base);
}

static bool refuse_list(const Cluster *own, const Cluster *theirs, const char *name, GError **error)
{
    if (own->id && cluster_find(own, name) < 0)
        return error_set(error, "%.64s is no member; stop it, or run qsmctl member add", name);
    if (own->id && theirs->id && own->id != theirs->id)
        return error_set(error, "the data folder of %.64s is of another cluster; move the wrong one aside", name);
    if (own->revision != theirs->revision)
        return error_set(error, "%.64s has %s list of members; this passes by itself", name,
                         own->revision > theirs->revision ? "an older" : "a newer");
    return error_set(error, "%.64s lists other members; " SAME_LIST, name);
}

bool hello_check(const Cluster *cluster, unsigned expected_sender, GBytes *message, Hello *hello, Cluster *other_list,
                 GError **error)
{
    scoped_message Pb__LinkHello *said = message_unpack(&pb__link_hello__descriptor, message);
    Cluster theirs;

    other_list->count = 0;
    if (said && said->protocol != PROTOCOL)
        return error_set(error, "it speaks protocol %u and this member %u; upgrade the older one", said->protocol,
                         PROTOCOL);
    if (!said || !(said->list ? cluster_from_record(&theirs, said->list)
                              : cluster_from_names(&theirs, said->members, said->n_members)))
        return error_set(error, "its first message is malformed; check that it runs qsmd");

    g_autofree char *name = text_printable(said->sender);
    int sender = cluster_find(cluster, said->sender);

    if (!cluster_agrees(cluster, &theirs)) {
        *other_list = theirs;
        if (!said->list && cluster->revision)
            return error_set(error, "%.64s runs a version that cannot follow a change of members; upgrade it", name);
        return refuse_list(cluster, &theirs, name, error);
    }
    if (sender < 0 || sender == (int)cluster->self ||
        (expected_sender != HELLO_ANYONE && sender != (int)expected_sender))
        return error_set(error, "it calls itself %.64s; " SAME_LIST, name);
    if (*said->receiver && strcmp(said->receiver, cluster_own_name(cluster)) != 0)
        return error_set(error, "%.64s expects another member at this address; " SAME_LIST, name);
    *hello = (Hello){(unsigned)sender, said->incarnation};
    return true;
}
