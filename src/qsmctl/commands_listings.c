/* The commands that show what is on the fabric. */
#include <stdlib.h>

#include "api/fabric/lister.h"
#include "config/name_map.h"
#include "config/text_file.h"
#include "qsmctl/commands.h"
#include "qsmctl/table.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MAP "[--" NODE_NAME_MAP " FILE] "

static Result run_listing(const Invocation *invocation)
{
    Pb__Request *request = invocation->request;

    for (size_t i = 0; i < request->n_arguments; i++) {
        Pb__Request__Argument *argument = request->arguments[i];
        g_autoptr(GError) error = NULL;

        if (!g_str_equal(argument->name, NODE_NAME_MAP))
            continue;
        GBytes *text = text_file_read(argument->text, NAME_MAP_MAX_BYTES, &error);

        if (!text)
            return result_new(EXIT_FAILURE, "%s", error->message);
        argument->data.data = g_bytes_unref_to_data(text, &argument->data.len);
    }
    return command_ask(invocation);
}

static void print_rows(const Result *result, const char *key, const char *const *columns)
{
    const json_t *rows = json_object_get(result->details, key);

    if (json_array_size(rows))
        table_print(rows, columns);
    else if (rows)
        printf("No %s.\n", key);
    result_print_message(result);
}

static void print_nodes(const Result *result)
{
    print_rows(result, "nodes", KEYS("name", "type", "port", "lid", "port_guid", "state", "peer", "peer_port"));
}

static void print_links(const Result *result)
{
    print_rows(result, "links", KEYS("name", "node_guid", "port", "peer", "peer_guid", "peer_port", "state", "gbps"));
}

static void print_groups(const Result *result)
{
    print_rows(result, "groups", KEYS("mgid", "mlid", "pkey", "mtu", "gbps", "sl", "members", "configured"));
}

static void print_services(const Result *result)
{
    print_rows(result, "services", KEYS("id", "name", "host", "gid", "pkey", "lease_s"));
}

static void print_paragraph(json_t *object, const char *const *columns)
{
    json_auto_t *rows = json_pack("[O]", object);

    table_print(rows, columns);
    putchar('\n');
}

static void print_lookup(const Result *result)
{
    json_t *endpoint = json_object_get(result->details, "endpoint");

    if (endpoint)
        print_paragraph(endpoint, KEYS("lid", "context", "subcontext", "sl", "hca_type"));
    if (result->exit_status == EXIT_SUCCESS) {
        print_paragraph(result->details, KEYS("name", "type", "port", "lid", "port_guid", "gid", "state"));
        print_paragraph(result->details, KEYS("peer", "peer_guid", "peer_port"));
    }
    print_rows(result, "partitions", KEYS("partition", "pkey", "membership", "index", "programmed"));
}

const Command listing_commands[] = {
    {"nodes", MAP "[FILTER]", 60, run_listing, print_nodes,
     "List switches and host ports, or those that mention FILTER", "nodes leaf3"},
    {"links", MAP "[FILTER]", 60, run_listing, print_links, "List the links, with their states and rates",
     "links Init"},
    {"groups", "[FILTER]", 60, run_listing, print_groups, "List the multicast groups", "groups 0x7fff"},
    {"services", MAP "[FILTER]", 60, run_listing, print_services, "List the registered services", "services"},
    {"lookup", MAP "[--epid] WHAT", 60, run_listing, print_lookup,
     "Tell the host, switch port and partitions of a LID, GUID, GID, name or PSM endpoint id",
     "lookup 42\nlookup \"node1 mlx5_0\"\nlookup --epid 0x2a0302"},
    {0},
};
