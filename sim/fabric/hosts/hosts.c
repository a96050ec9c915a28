/* A Linux host: its parts, and what each port event does to them. */
#include "fabric/hosts/ipoib.h"
#include "fabric/linux/linux.h"

struct FabHost {
    FabPort *port;
    FabHostOptions options;
    FabSaClient *sa;
    FabNeighbours *neighbours;
    FabIpoib *ipoib;
    uint64_t reregisters;
};

typedef struct {
    GHashTable *by_port;
    GPtrArray *neighbours; /* Of each. */
} Hosts;

static void host_free(void *pointer)
{
    FabHost *host = pointer;

    fab_linux_listen(host->port, NULL, NULL);
    ipoib_free(host->ipoib);
    neighbours_free(host->neighbours);
    sa_client_free(host->sa);
    g_free(host);
}

static void hosts_clear(void *hosts)
{
    g_hash_table_unref(((Hosts *)hosts)->by_port);
    g_ptr_array_unref(((Hosts *)hosts)->neighbours);
}

static Hosts *hosts_of(const Fab *fab)
{
    Hosts *hosts = fab_part(fab, FAB_PART_HOSTS, sizeof *hosts, hosts_clear);

    if (!hosts->by_port)
        *hosts = (Hosts){g_hash_table_new_full(NULL, NULL, NULL, host_free), g_ptr_array_new()};
    return hosts;
}

static void take_event(void *user, FabHostEvent event)
{
    FabHost *host = user;

    sa_client_read_address(host->sa);
    host->reregisters += event == HOST_REREGISTER;
    if (event == HOST_PKEYS_CHANGED) {
        sa_client_follow_pkeys(host->sa);
        ipoib_follow_pkeys(host->ipoib);
    } else {
        sa_client_forget_groups(host->sa, 0);
        ipoib_stop(host->ipoib);
    }
    if (port_state(host->port) != FAB_ACTIVE) {
        sa_client_lose_link(host->sa);
        return;
    }
    ipoib_start(host->ipoib);
    sa_client_ask_class_info(host->sa);
}

FabHost *fab_port_host(const FabPort *port)
{
    return g_hash_table_lookup(hosts_of(port->node->fab)->by_port, port);
}

FabHost *fab_host_start(FabPort *port, const FabHostOptions *options)
{
    Hosts *hosts = hosts_of(port->node->fab);
    FabHost *host = fab_port_host(port);

    g_assert(port->node->type == FAB_HCA);
    if (host) {
        host->options = *options;
        return host;
    }
    host = g_new(FabHost, 1);
    *host = (FabHost){.port = port, .options = *options, .sa = sa_client_new(port, &host->options)};
    host->neighbours = neighbours_new(port, &host->options, host->sa, hosts->neighbours);
    host->ipoib = ipoib_new(port, &host->options, host->sa, host->neighbours);
    g_hash_table_insert(hosts->by_port, port, host);
    fab_linux_listen(port, take_event, host);
    take_event(host, HOST_PORT_CHANGED);
    return host;
}

void fab_hosts_start(Fab *fab, const FabHostOptions *options)
{
    for (unsigned i = 0; i < fab_node_count(fab); i++)
        if (fab_node_is_host(fab_node_at(fab, i)))
            FOR_EACH_PORT (port, fab_node_at(fab, i))
                fab_host_start(port, options);
}

void fab_host_delay_joins(FabHost *host, bool is_late)
{
    ipoib_delay_joins(host->ipoib, is_late);
}

void fab_host_join(FabHost *host, const uint8_t mgid[16], uint16_t pkey, uint8_t join_state)
{
    enum { RDMA_CM_QKEY = 0x01234567, RDMA_CM_COMPONENTS = 0x130C7 };
    uint8_t record[MEMBER_RECORD_BYTES] = {0};

    memcpy(record, mgid, 16);
    store(record + MEMBER_QKEY, 4, RDMA_CM_QKEY);
    store(record + MEMBER_PKEY, 2, pkey);
    record[MEMBER_STATE] = join_state;
    sa_client_join(host->sa, record, RDMA_CM_COMPONENTS, NULL, NULL);
}

void fab_host_leave(FabHost *host, const uint8_t mgid[16])
{
    sa_client_leave(host->sa, mgid);
}

void fab_host_ask_path(FabHost *host, const FabPort *target, FabPathUser user)
{
    sa_client_ask_path(host->sa, target, user);
}

void fab_host_resolve(FabHost *host, const FabPort *target, uint16_t pkey, FabPathDone done, void *user)
{
    sa_client_resolve(host->sa, target, pkey, done, user);
}

FabHostView fab_host_view(const FabHost *host)
{
    FabHostView view = {.reregisters = host->reregisters,
                        .unjoined_groups = ipoib_count_unjoined(host->ipoib),
                        .options = host->options};

    sa_client_view(host->sa, &view);
    neighbours_view(host->neighbours, &view);
    return view;
}
