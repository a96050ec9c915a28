/* The commands about the list of members and their key. */
#include <stdlib.h>

#include "peer/key.h"
#include "qsmctl/client.h"
#include "qsmctl/commands.h"
#include "qsmctl/table.h"

#define SPREAD "Copy the file to every member and run qsmctl upgrade roll"

static void print_members(const Result *result)
{
    table_print(json_object_get(result->details, "members"),
                (const char *[]){"name", "address", "raft_role", "version", "key_id", NULL});
    result_print_message(result);
}

/* Members that are two steps apart hear each other on neither network, and both would write. */
static Result check_all_use(const Invocation *invocation, const char *key_id)
{
    scoped_message Pb__Request *request = request_new("member list");
    g_auto(Result) listing = client_ask(invocation->socket, request, invocation->timeout_ms);
    const json_t *members = json_object_get(listing.details, "members");

    if (listing.exit_status != EXIT_SUCCESS)
        return result_new(listing.exit_status, "%s", listing.message);
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        const char *name = json_string_value(json_object_get(member, "name"));
        const char *used = json_string_value(json_object_get(member, "key_id"));

        if (!used)
            return result_new(EXIT_FAILURE, "Refused: %s does not say which key it has; see qsmctl member list.", name);
        if (!g_str_equal(used, key_id))
            return result_new(EXIT_FAILURE, "Refused: %s does not run with this file yet. " SPREAD ".", name);
    }
    return (Result){EXIT_SUCCESS, NULL, NULL};
}

static Result rotate(const Invocation *invocation, const char *path)
{
    static const char *const steps[] = {
        [KEY_WITH_NEXT] = "Step 1 of 3: the file has a new key beside the old. " SPREAD ", then repeat this command.",
        [KEY_WITH_PREVIOUS] = "Step 2 of 3: the file puts the new key first. " SPREAD ", then repeat this command.",
        [KEY_ALONE] = "Step 3 of 3: the file has only the new key. " SPREAD "."};
    g_autoptr(GError) error = NULL;
    char key_id[KEY_ID_BYTES];
    ClusterKey key;

    if (!cluster_key_read(path, &key, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    cluster_key_id(&key, key_id);

    Result check = check_all_use(invocation, key_id);

    if (check.exit_status != EXIT_SUCCESS)
        return check;
    if (!cluster_key_advance(path, &key, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return result_new(EXIT_SUCCESS, "%s", steps[key.stage]);
}

static Result run_rotate(const Invocation *invocation)
{
    if (invocation->request->n_operands)
        return rotate(invocation, invocation->request->operands[0]);
    scoped_message Pb__Request *request = request_new("key file");
    g_auto(Result) file = client_ask(invocation->socket, request, invocation->timeout_ms);

    return file.exit_status == EXIT_SUCCESS ? rotate(invocation, file.message)
                                            : result_new(file.exit_status, "%s", file.message);
}

static Result run_remove(const Invocation *invocation)
{
    Result begun = command_ask(invocation);

    if (begun.exit_status != EXIT_SUCCESS || json_is_false(json_object_get(begun.details, "changed")))
        return begun;
    result_clear(&begun);

    scoped_message Pb__Request *request = request_new("member removed");

    request_add_operand(request, invocation->request->operands[0]);
    return client_ask(invocation->socket, request, invocation->timeout_ms);
}

const Command member_commands[] = {
    {"member list", "", 5, command_ask, print_members, "List the members, with their addresses and which key they have",
     "member list"},
    {"member add", "NAME=HOST:PORT", 30, command_ask, NULL, "Add a member to the running cluster",
     "member add sm4=10.0.0.4:7471"},
    {"member remove", "NAME", 30, run_remove, NULL, "Remove a member, live or dead; a master hands over first",
     "member remove sm4"},
    {"member replace", "NAME NEW=HOST:PORT", 30, command_ask, NULL,
     "Remove a member and add another, of the same name or not", "member replace sm2 sm2=10.0.0.7:7471"},
    {"key rotate", "[FILE]", 5, run_rotate, NULL,
     "Take the member's key file one of three steps to a new key, with no outage",
     "key rotate\nkey rotate /etc/quorumsm/cluster.key"},
    {0},
};
