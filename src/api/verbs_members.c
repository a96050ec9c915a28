/* The verb that lists the members. */
#include "api/command.h"

static json_t *address_json(const ClusterMember *member)
{
    if (!*member->host)
        return json_null();
    return json_sprintf(strchr(member->host, ':') ? "[%s]:%u" : "%s:%u", member->host, member->port);
}

static GBytes *list(Commands *commands, Command *command G_GNUC_UNUSED)
{
    const Cluster *cluster = commands->cluster;
    json_t *members = json_array();
    unsigned answering = 0;

    for (unsigned i = 0; i < cluster->count; i++) {
        const Pb__Beacon *beacon = role_beacon(commands->role, i);

        answering += beacon != NULL;
        json_array_append_new(members, json_pack("{so so so so so}", "name", json_text(cluster->members[i].name),
                                                 "address", address_json(&cluster->members[i]), "raft_role",
                                                 beacon ? json_text(beacon->raft_role) : json_null(), "version",
                                                 beacon ? json_text(beacon->version) : json_null(), "key_id",
                                                 beacon && *beacon->key_id ? json_text(beacon->key_id) : json_null()));
    }
    return reply_new(EXIT_DONE, json_pack("{so}", "members", members), "%u of %u answer, and a quorum is %u.",
                     answering, cluster->count, cluster->count / 2 + 1);
}

const Verb member_verbs[] = {{"member list", 0, list}, {0}};
