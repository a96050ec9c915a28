/* The verbs that list and change the members. */
#include "api/cluster/replacement.h"
#include "api/cluster/status.h"
#include "config/cluster_list.h"
#include "ha/restart.h"
#include "ha/seats.h"

static char *address_of(const ClusterMember *member)
{
    return g_strdup_printf(strchr(member->host, ':') ? "[%s]:%u" : "%s:%u", member->host, member->port);
}

static GBytes *list(Commands *commands, Command *command G_GNUC_UNUSED)
{
    const Cluster *cluster = commands->cluster;
    json_t *members = json_array();
    unsigned answering = 0;

    FOR_EACH_MEMBER (seat, cluster) {
        const ClusterMember *member = &cluster->members[seat];
        const Pb__Heartbeat *heartbeat = role_heartbeat(commands->role, seat);
        g_autofree char *address = address_of(member);

        answering += heartbeat != NULL;
        json_array_append_new(members,
                              json_pack("{so so so so so}", "name", json_text(member->name), "address",
                                        *member->host ? json_text(address) : json_null(), "raft_role",
                                        heartbeat ? json_text(heartbeat->raft_role) : json_null(), "version",
                                        heartbeat ? json_text(heartbeat->version) : json_null(), "key_id",
                                        heartbeat && *heartbeat->key_id ? json_text(heartbeat->key_id) : json_null()));
    }
    uint32_t voters = role_voters(commands->role) ? role_voters(commands->role) : cluster_seats(cluster);

    return reply_new(EXIT_DONE, json_pack("{so}", "members", members), "%u of %u answer, and a quorum is %d.",
                     answering, cluster_size(cluster), __builtin_popcount(voters) / 2 + 1);
}

/* The value for the option of that name, as it should now be on every member. */
static char *cluster_option(const Cluster *cluster)
{
    GString *option = g_string_new(NULL);

    FOR_EACH_MEMBER (seat, cluster) {
        g_autofree char *address = address_of(&cluster->members[seat]);

        g_string_append_printf(option, "%s%s=%s", option->len ? "," : "", cluster->members[seat].name, address);
    }
    return g_string_free(option, FALSE);
}

bool command_is_member(const Commands *commands, const ClusterMember *member)
{
    int seat = cluster_find(commands->cluster, member->name);
    const ClusterMember *seated = seat < 0 ? NULL : &commands->cluster->members[seat];

    return seated && !seated->is_leaving && g_str_equal(seated->host, member->host) && seated->port == member->port;
}

/* These return NULL if the change may go ahead. */
static GBytes *refuse_format(const Commands *commands)
{
    if (role_format(commands->role) >= FORMAT_WITH_MEMBERS)
        return NULL;
    return reply_new(EXIT_REFUSED, NULL, "Refused: older versions cannot follow that; run qsmctl upgrade finalize.");
}

static GBytes *refuse_newcomer(const Commands *commands, const ClusterMember *newcomer, int replaced)
{
    Cluster cluster = *commands->cluster;
    g_autoptr(GError) error = NULL;

    if (!*cluster.members[cluster.self].host)
        return reply_new(
            EXIT_REFUSED, NULL,
            "Refused: %s has no address for others to reach. Give it the options member_name, cluster (with "
            "itself alone) and key_file, and run qsmctl restart.",
            cluster_own_name(&cluster));
    if (command_is_member(commands, newcomer))
        return NULL;
    if (replaced >= 0)
        cluster_vacate(&cluster, (unsigned)replaced, 0);
    if (!cluster_has_room("Refused", &cluster, newcomer, &error))
        return reply_new(EXIT_REFUSED, NULL, "%s.", error->message);
    return refuse_format(commands);
}

static GBytes *refuse_removal(const Commands *commands, const char *name)
{
    int seat = cluster_find(commands->cluster, name);

    if (seat < 0)
        return reply_new(EXIT_DONE, json_pack("{sb}", "changed", false),
                         "Nothing to change: no member is called \"%s\"; qsmctl member list shows them.", name);
    if (commands->cluster->members[seat].is_leaving)
        return reply_new(EXIT_DONE, NULL, "%s is being removed.", name);
    if (seat == role_holder(commands->role) && !has_undrained_successor(commands, seat))
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s is master, and no other member could take over.", name);
    if (!status_has_quorum_without(commands->role, role_voters(commands->role) & ~(1U << seat), seat))
        return reply_new(EXIT_REFUSED, NULL, "Refused: without %s there would be no quorum; see qsmctl status.", name);
    return refuse_format(commands);
}

/* With "replacing" it only checks, as if that member were gone. */
static GBytes *add(Commands *commands, Command *command)
{
    const char *replaced = request_text(command->request, "replacing");
    g_autoptr(GError) error = NULL;
    ClusterMember newcomer;
    GBytes *reply = NULL;

    if (!cluster_entry_parse("Refused", command->request->operands[0], &newcomer, &error))
        return reply_new(EXIT_REFUSED, NULL, "%s.", error->message);
    if (!command->has_begun) {
        if (!command_is_for_holder(commands, command, &reply) ||
            (reply = refuse_newcomer(commands, &newcomer, replaced ? cluster_find(commands->cluster, replaced) : -1)))
            return reply;
        if (replaced)
            return reply_new(EXIT_DONE, NULL, "%s can take the place of %s.", newcomer.name, replaced);
        command->has_begun = true;
    }
    if (cluster_find(commands->cluster, newcomer.name) < 0) {
        if (role_holder(commands->role) == (int)commands->cluster->self)
            role_add_member(commands->role, &newcomer);
        return reply_unknown_if_overdue(command);
    }
    g_autofree char *option = cluster_option(commands->cluster);

    return reply_new(EXIT_DONE, json_pack("{so so}", "member", json_text(newcomer.name), "cluster", json_text(option)),
                     "%s is a member, and votes once it has caught up. Start it with the key file, an empty data "
                     "folder and: --name %s --cluster %s",
                     newcomer.name, newcomer.name, option);
}

/* It returns once the member is leaving, as the role may then move. "member removed" waits for the rest. */
static GBytes *begin_removal(Commands *commands, Command *command)
{
    const char *name = command->request->operands[0];
    int seat = cluster_find(commands->cluster, name), leaving = cluster_find_leaving(commands->cluster);
    GBytes *reply = NULL;

    if (seat >= 0 && leaving >= 0 && leaving != seat)
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s is still being removed; see qsmctl status.",
                         commands->cluster->members[leaving].name);
    if (!command->has_begun) {
        if (!command_is_for_holder(commands, command, &reply) || (reply = refuse_removal(commands, name)))
            return reply;
        role_remove_member(commands->role, (unsigned)seat);
        command->has_begun = true;
    }
    if (seat >= 0 && !commands->cluster->members[seat].is_leaving)
        return reply_unknown_if_overdue(command);
    return reply_new(EXIT_DONE, NULL, "%s is being removed.", name);
}

static GBytes *removed(Commands *commands, Command *command)
{
    const char *name = command->request->operands[0];

    if (cluster_find(commands->cluster, name) >= 0 || role_holder(commands->role) < 0)
        return reply_unknown_if_overdue(command);
    g_autofree char *option = cluster_option(commands->cluster);

    return reply_new(EXIT_DONE, json_pack("{so so}", "member", json_text(name), "cluster", json_text(option)),
                     "%s is removed, and its qsmd stops as soon as it hears of that. The cluster is now %s", name,
                     option);
}

/* The member that is asked must outlast the command. */
static GBytes *refuse_own_removal(const Commands *commands, const Command *command)
{
    const char *name = command->request->operands[0];

    if (command->from_member == NOBODY && g_str_equal(name, cluster_own_name(commands->cluster)))
        return reply_new(EXIT_REFUSED, NULL, "Refused: %s cannot see its own removal through; ask a member that stays.",
                         name);
    return NULL;
}

static GBytes *remove_member(Commands *commands, Command *command)
{
    GBytes *refusal = refuse_own_removal(commands, command);

    return refusal ? refusal : begin_removal(commands, command);
}

static GBytes *replace(Commands *commands, Command *command)
{
    GBytes *refusal = refuse_own_removal(commands, command);

    return refusal ? refusal : replacement_advance(commands, command);
}

const Verb member_verbs[] = {
    {"member list", 0, list},       {"member add", 1, add},         {"member remove", 1, remove_member},
    {"member replace", 2, replace}, {"member removed", 1, removed}, {0},
};
