/* The commands about routes and links. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/fabric/fabric_json.h"
#include "api/fabric/guid2lid.h"
#include "config/guid_table.h"
#include "config/hint_file.h"
#include "config/text_file.h"
#include "config/topology.h"
#include "qsmctl/commands.h"
#include "qsmctl/table.h"
#include "sm/forecast.h"

enum { MAX_HOSTS_SHOWN = 100 };

G_GNUC_PRINTF(1, 2) static void say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_line(stdout, line);
}

static uint64_t count_in(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* NULL if there is no such port. */
static const char *name_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(json_object_get(object, key), "name"));
}

static void print_routes(const Result *result, const char *key, const char *title)
{
    const json_t *routes = json_object_get(result->details, key), *lost = json_object_get(routes, "first_lost_route");
    uint64_t busiest = count_in(routes, "busiest_link_routes");
    double mean = json_number_value(json_object_get(routes, "mean_link_routes"));

    if (!routes)
        return;
    say("%s", title);
    say("  Size:          switches %" PRIu64 ", links between them %" PRIu64 ", host ports %" PRIu64,
        count_in(routes, "switches"), count_in(routes, "links"), count_in(routes, "hosts"));
    if (name_in(routes, "busiest_link"))
        say("  Busiest link:  %" PRIu64 " route%s, out of %s", busiest, plural(busiest),
            name_in(routes, "busiest_link"));
    if (mean > 0)
        say("  Balance:       %.2f times the mean of %.1f", (double)busiest / mean, mean);
    if (name_in(lost, "switch"))
        say("  Lost routes:   %" PRIu64 ", such as from %s to LID %" PRIu64, count_in(routes, "lost_routes"),
            name_in(lost, "switch"), count_in(lost, "lid"));
    else
        say("  Lost routes:   none");
    if (name_in(routes, "credit_loop"))
        say("  Credit loop:   through %s", name_in(routes, "credit_loop"));
    else
        say("  Credit loop:   none");
}

static void print_hosts(const Result *result, const char *key, const char *title)
{
    const json_t *hosts = json_object_get(result->details, key);
    size_t count = json_array_size(hosts);

    if (count)
        say("%s", title);
    for (size_t i = 0; i < MIN(count, MAX_HOSTS_SHOWN); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(hosts, i), "name"));

        say("  %s", name ? name : "-");
    }
    if (count > MAX_HOSTS_SHOWN)
        say("  and %zu more, which --json lists", count - MAX_HOSTS_SHOWN);
}

static void print_rows(const Result *result, const char *key, const char *const *columns)
{
    const json_t *rows = json_object_get(result->details, key);

    if (json_array_size(rows))
        table_print(rows, columns);
}

static void print_plan(const Result *result)
{
    print_routes(result, "routes", "As described:");
    print_hosts(result, "unconnected", "Not connected to the rest, and left out:");
    print_routes(result, "after", "After the loss:");
    print_hosts(result, "cut_off", "Cut off:");
    result_print_text(result);
}

static void print_path(const Result *result)
{
    print_rows(result, "hops", (const char *const[]){"node", "description", "in", "out", "rate_mbps", "mtu", NULL});
    result_print_text(result);
}

static void print_verification(const Result *result)
{
    uint64_t count = count_in(result->details, "difference_count");
    size_t listed = json_array_size(json_object_get(result->details, "differences"));

    print_rows(result, "differences", (const char *const[]){"name", "difference", NULL});
    if (count > listed)
        say("and %" PRIu64 " more", count - listed);
    print_routes(result, "routes", "As read from the switches:");
    result_print_text(result);
}

static void print_rerouting(const Result *result)
{
    print_routes(result, "before", "Before:");
    print_routes(result, "after", "After:");
    result_print_text(result);
}

static void print_isolation(const Result *result)
{
    print_hosts(result, "cut_off", "Cut off when it is unplugged:");
    result_print_text(result);
}

static Result report_forecast(const Forecast *forecast)
{
    const GArray *cut_off = forecast->cut_off;
    bool is_sound = appraisal_is_sound(&forecast->whole) && appraisal_is_sound(&forecast->damaged);
    Result result;

    if (!is_sound)
        result = result_new(EXIT_FAILURE, "The routes are unsound, which is a bug; please report it with this file.");
    else if (cut_off)
        result = result_new(EXIT_SUCCESS, "The loss would change %" PRIu64 " table block%s and cut off %u host port%s.",
                            forecast->blocks, plural(forecast->blocks), cut_off->len, plural(cut_off->len));
    else
        result = result_new(EXIT_SUCCESS, "%s, with no credit loop.",
                            forecast->unconnected->len ? "In the largest part all routes exist" : "All routes exist");
    result.details = json_pack("{so so}", "routes", json_appraisal(&forecast->whole), "unconnected",
                               json_ports(forecast->unconnected));
    if (cut_off)
        json_object_update_new(result.details,
                               json_pack("{so sI so}", "after", json_appraisal(&forecast->damaged), "blocks",
                                         (json_int_t)forecast->blocks, "cut_off", json_ports(cut_off)));
    return result;
}

static bool read_hints(const Pb__Request *request, RouteHints *hints, GError **error)
{
    static const char *const flags[] = {
        [HINT_ROOT] = "root_guid_file", [HINT_COMPUTE] = "cn_guid_file", [HINT_IO] = "io_guid_file"};

    for (HintKind kind = 0; kind < HINT_KINDS; kind++) {
        const char *path = request_text(request, flags[kind]);

        if (path && !hint_file_read(hints, kind, path, error))
            return false;
    }
    return true;
}

static Result run_plan(const Invocation *invocation)
{
    const Pb__Request *request = invocation->request;
    g_autofree const char **losses = g_new0(const char *, request->n_arguments + 1);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = text_file_read(request->operands[0], TOPOLOGY_MAX_BYTES, &error);
    Fabric *fabric = text ? topology_parse(request->operands[0], text, &error) : NULL;
    g_auto(Forecast) forecast = {0};
    g_auto(RouteHints) hints = {0};

    for (size_t i = 0, count = 0; i < request->n_arguments; i++)
        if (g_str_equal(request->arguments[i]->name, "without"))
            losses[count++] = request->arguments[i]->text;

    bool is_made =
        fabric && read_hints(request, &hints, &error) && forecast_make(&forecast, fabric, &hints, losses, &error);

    g_clear_pointer(&fabric, fabric_free);
    return is_made ? report_forecast(&forecast) : result_new(EXIT_FAILURE, "%s", error->message);
}

static Result run_import(const Invocation *invocation)
{
    const char *path = invocation->request->operands[0];
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = text_file_read(path, GUID_TABLE_MAX_BYTES, &error);

    if (!text)
        return result_new(EXIT_FAILURE, "%s", error->message);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) lids = guid2lid_parse(path, text, warnings);
    const char *warning = warnings->len ? warnings->pdata[0] : NULL;

    if (!lids->len)
        return result_new(EXIT_FAILURE, "%s%s; give OpenSM's guid2lid, with lines as 0x0002c90300a1b2c3 0x0007 0x0007",
                          warning ? warning : path, warning ? "" : " lists no port");
    request_add(invocation->request, "guid2lid", path, text);

    Result result = command_ask(invocation);

    if (result.details)
        json_object_set_new(result.details, "warnings", json_pack("[s*]", warning));
    return result;
}

static void print_import(const Result *result)
{
    print_strings("warning: ", json_object_get(result->details, "warnings"));
    print_rows(result, "conflicts", (const char *const[]){"guid", "first_lid", "last_lid", NULL});
    result_print_message(result);
}

const Command fabric_commands[] = {
    {"plan",
     "TOPOLOGY [--without LINK-OR-SWITCH]... [--root_guid_file FILE] [--cn_guid_file FILE] [--io_guid_file FILE]", 60,
     run_plan, print_plan, "Route the output of ibnetdiscover, and tell what a loss would do; needs no daemon",
     "plan site.topo --without leaf3/19"},
    {"path", "SOURCE TARGET", 60, command_ask, print_path, "Show each hop from one port to another",
     "path \"node1 mlx5_0\" 42"},
    {"verify", "", 600, command_ask, print_verification,
     "Read all devices back; exits 1 for a difference, a lost route or a credit loop", "verify"},
    {"sweep", "", 60, command_ask, NULL, "Look for changes now; returns when that is done", "sweep"},
    {"reroute", "[--dry-run]", 600, command_ask, print_rerouting,
     "Balance all routes afresh; returns when the fabric has them", "reroute --dry-run"},
    {"port isolate", "PORT-OR-SWITCH", 60, command_ask, print_isolation,
     "Move the routes off a link or a switch, and name the hosts that unplugging it cuts off", "port isolate leaf3/19"},
    {"lids import", "[--dry-run] FILE", 60, run_import, print_import,
     "Keep the LIDs in OpenSM's guid2lid for ports that are not on record yet; no LID changes",
     "lids import /var/cache/opensm/guid2lid"},
    {"fault ack", "ID TIME", 60, command_ask, NULL, "Keep a fault out of the alerts for a time; 0 ends that",
     "fault ack 3fa81c07 12h"},
    {"fault dismiss", "ID", 60, command_ask, NULL, "Forget a switch or link that has vanished for good",
     "fault dismiss 3fa81c07"},
    {"port release", "PORT-OR-SWITCH", 60, command_ask, NULL, "End an isolation or a quarantine",
     "port release leaf3/19"},
    {0},
};
