/* The console's commands that only look. Each line is a name and then key=value fields. */
#include "fabric/breach.h"
#include "fabric/hosts.h"
#include "fabric/inspect.h"
#include "umad/command.h"

#include <arpa/inet.h>
#include <inttypes.h>

bool show_breaches(Command *command)
{
    for (unsigned i = 0; i < fab_breach_count(command->fab); i++) {
        const FabBreach *breach = fab_breach_at(command->fab, i);

        g_string_append_printf(command->output, "breach client=%s rule=%s count=%" PRIu64 " why=%s\n",
                               fab_process_name(breach->process), fab_rule_name(breach->rule), breach->count,
                               breach->why);
    }
    return true;
}

bool show_writers(Command *command)
{
    writers_show(command->writers, command->output);
    return true;
}

static void each_port(Command *command, void (*show)(GString *output, const FabPort *port))
{
    for (unsigned i = 0; i < command->nodes->len; i++)
        for (unsigned number = 0; number <= fab_node_port_count(command->nodes->pdata[i]); number++) {
            const FabPort *port = fab_port(command->nodes->pdata[i], number);

            if (port && (!command->port || port == command->port))
                show(command->output, port);
        }
}

static void append_name(GString *output, const char *before, const FabPort *port)
{
    g_string_append_printf(output, "%s\"%s\"[%u]", before, fab_node_name(fab_port_node(port)), fab_port_number(port));
}

static void show_port(GString *output, const FabPort *port)
{
    static const char *const states[] = {"", "Down", "Init", "Armed", "Active"};
    FabPortView view = fab_port_view(port);
    const char *separator = "";

    append_name(output, "port ", port);
    g_string_append_printf(output, " guid=0x%016" PRIx64 " state=%s lid=%u sm_lid=%u is_sm=%d rate=%ux%s mtu=%u",
                           view.guid, states[view.state], view.lid, view.sm_lid, !!(view.capabilities & FAB_CAP_IS_SM),
                           view.width, fab_speed_name(view.speed), 128U << view.mtu);
    g_string_append_printf(output, " enforces=%d pkeys=", view.enforces_inbound && view.enforces_outbound);
    for (unsigned i = 0; i < view.pkey_count; i++)
        if (view.pkeys[i]) {
            g_string_append_printf(output, "%s%u:0x%04x", separator, i, view.pkeys[i]);
            separator = ",";
        }
    if (fab_port_peer(port))
        append_name(output, " peer=", fab_port_peer(port));
    g_string_append_c(output, '\n');
}

bool show_ports(Command *command)
{
    each_port(command, show_port);
    return true;
}

static void show_host(GString *output, const FabPort *port)
{
    const char *separator = "";

    if (!fab_port_host(port))
        return;
    FabHostView view = fab_host_view(fab_port_host(port));
    append_name(output, "host ", port);
    g_string_append_printf(output,
                           " carrier=%d sa_lid=%u paths=%" PRIu64 " reregisters=%" PRIu64 " timeouts=%" PRIu64
                           " refusals=%" PRIu64 " joins=",
                           view.has_carrier, view.sa_lid, view.paths, view.reregisters, view.timeouts, view.refusals);
    for (unsigned i = 0; i < view.join_count; i++)
        if (view.joins[i].is_held) {
            char mgid[INET6_ADDRSTRLEN];

            g_string_append_printf(output, "%s%s@0x%04x", separator,
                                   inet_ntop(AF_INET6, view.joins[i].mgid, mgid, sizeof mgid), view.joins[i].mlid);
            separator = ",";
        }
    g_string_append_printf(output, " last_error=\"%s\"\n", view.last_error ? view.last_error : "");
}

bool show_hosts(Command *command)
{
    each_port(command, show_host);
    return true;
}

bool show_summary(Command *command)
{
    FabCounters counters = fab_counters(command->fab);

    g_string_append_printf(command->output,
                           "counters mads=%" PRIu64 " sets=%" PRIu64 " traps=%" PRIu64 " lost=%" PRIu64
                           " unroutable=%" PRIu64 " overflows=%" PRIu64 " mkey_violations=%" PRIu64
                           " reregisters=%" PRIu64 "\n",
                           counters.mads, counters.sets, counters.traps, counters.lost, counters.unroutable,
                           counters.overflows, counters.mkey_violations, counters.reregisters);
    return true;
}

/* Whether a port is on a live link, or is port 0 of a switch that has one. */
static bool is_attached(const FabPort *port)
{
    const FabNode *node = fab_port_node(port);

    for (unsigned number = 1; number <= fab_node_port_count(node); number++)
        if ((fab_port_number(port) == 0 || fab_port_number(port) == number) &&
            fab_port_view(fab_port(node, number)).state > FAB_DOWN)
            return true;
    return false;
}

bool show_verdict(Command *command)
{
    const Fab *fab = command->fab;
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    g_autofree char *loop = fab_find_credit_loop(fab);
    uint64_t inactive = 0, hosts = 0;

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        const FabNode *node = fab_node_at(fab, i);

        for (unsigned number = 0; number <= fab_node_port_count(node); number++) {
            FabPort *port = fab_port(node, number);

            if (!port || !is_attached(port))
                continue;
            inactive += fab_port_view(port).state != FAB_ACTIVE;
            hosts += fab_port_host(port) != NULL;
            if (number == 0 || fab_node_type(node) != FAB_SWITCH)
                g_ptr_array_add(ends, port);
        }
    }
    uint64_t pairs = (uint64_t)ends->len * ends->len, unreachable = fab_count_unreachable(fab, ends);

    g_string_append_printf(command->output,
                           "verdict inactive=%" PRIu64 " pairs=%" PRIu64 " unreachable=%" PRIu64
                           " credit_loop=%d digest=0x%016" PRIx64 " hosts=%" PRIu64 "\n",
                           inactive, pairs, unreachable, loop != NULL, fab_tables_digest(fab), hosts);
    if (loop)
        g_string_append_printf(command->output, "# %s\n", loop);
    return true;
}
