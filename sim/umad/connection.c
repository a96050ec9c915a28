#include "umad/connection.h"

#include "base/text.h"
#include "fabric/faults.h"
#include "preload/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BATCH = 32, WAITING = -1 };

typedef struct {
    Server *server;
    GList link;
    int fd;
    uv_poll_t watch; /* For room in the socket. */
    FabPort *port;
    FabClient *client; /* NULL until a device is opened. */
    GQueue unsent;     /* MADs go in batches. While the socket is full, the model holds those behind these. */
    int issm_reply;    /* While an open of issm waits. */
} Connection;

typedef struct {
    RequestHeader header;
    const void *data;
    uint32_t reply_value;
    char *reply_text;
} Request;

static void on_room(uv_poll_t *watch, int status, int events);

static void on_closed(uv_handle_t *handle)
{
    g_free(handle->data);
}

static void connection_close(void *user)
{
    Connection *connection = user;

    g_queue_unlink(&connection->server->connections, &connection->link);
    if (g_queue_remove(&connection->server->issm_waiters, connection))
        close(connection->issm_reply);
    g_clear_pointer(&connection->client, fab_client_close);
    g_queue_remove(&connection->server->receivers, connection);
    g_queue_clear_full(&connection->unsent, g_free);
    inbox_forget(connection->server->inbox, connection);
    uv_close((uv_handle_t *)&connection->watch, on_closed);
    close(connection->fd);
}

/* Returns how many of the first MADs are done with: none if the socket is full. Other failures mean that the program
 * has gone, which the next read shows. */
static unsigned send_batch(const Connection *connection)
{
    struct mmsghdr batch[BATCH];
    struct iovec parts[BATCH];
    Attachments space;
    unsigned count = 0;
    int whole = -1;

    for (GList *link = connection->unsent.head; link && count < BATCH && whole < 0; link = link->next, count++) {
        struct ib_user_mad *umad = link->data;

        parts[count] = (struct iovec){umad, MIN(umad->length, INLINE_BYTES)};
        batch[count].msg_hdr = (struct msghdr){.msg_iov = &parts[count], .msg_iovlen = 1};
        whole = umad->length > INLINE_BYTES ? memfd_create("umad", MFD_CLOEXEC) : -1;
        if (whole >= 0 && write(whole, umad, umad->length) == umad->length)
            attach(&batch[count].msg_hdr, &space, &whole, 1);
    }
    int sent = sendmmsg(connection->fd, batch, count, MSG_NOSIGNAL);
    bool is_full = sent < 0 && errno == EAGAIN;
    if (whole >= 0)
        close(whole);
    return is_full ? 0 : sent < 0 ? count : (unsigned)sent;
}

/* False if the socket is full. */
static bool flush(Connection *connection)
{
    while (connection->unsent.head) {
        unsigned sent = send_batch(connection);

        if (sent == 0) {
            fab_client_pause(connection->client, true);
            uv_poll_start(&connection->watch, UV_WRITABLE, on_room);
            return false;
        }
        while (sent-- > 0)
            g_free(g_queue_pop_head(&connection->unsent));
    }
    return true;
}

static void on_room(uv_poll_t *watch, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    Connection *connection = watch->data;

    if (!flush(connection))
        return;
    uv_poll_stop(watch);
    fab_client_pause(connection->client, false);
}

static void on_mad(void *user, const struct ib_user_mad *umad, G_GNUC_UNUSED size_t length)
{
    Connection *connection = user;

    g_queue_push_tail(&connection->unsent, g_memdup2(umad, umad->length));
    if (connection->unsent.length == 1 && !g_queue_find(&connection->server->receivers, connection))
        g_queue_push_tail(&connection->server->receivers, connection);
    if (connection->unsent.length >= BATCH)
        flush(connection);
}

void connections_flush(Server *server)
{
    while (server->receivers.head)
        flush(g_queue_pop_head(&server->receivers));
}

static void send_reply(int fd, int error, uint32_t value, const char *text)
{
    struct iovec parts[] = {{&(Reply){error, value}, sizeof(Reply)}, {(void *)text, text ? strlen(text) : 0}};

    if (writev(fd, parts, 2) < 0)
        g_debug("reply not delivered reason=\"%s\"", g_strerror(errno));
    close(fd);
}

/* A close that has returned in the program must count before its next claim, whichever the loop hears of first. */
static void close_departed(const Connection *asking)
{
    for (GList *link = asking->server->connections.head, *next = NULL; link; link = next) {
        Connection *other = link->data;

        next = link->next;
        if (other != asking && other->port == asking->port && inbox_has_only_hang_up(asking->server->inbox, other))
            connection_close(other);
    }
}

static FabProcess *find_process(const Connection *connection)
{
    Server *server = connection->server;
    struct ucred peer = {0};
    g_autofree char *command = NULL;

    getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    g_autofree char *key = g_strdup_printf("[%d]@%s", peer.pid, fab_node_name(fab_port_node(connection->port)));
    FabProcess *process = g_hash_table_lookup(server->processes, key);
    if (process)
        return process;
    g_autofree char *path = g_strdup_printf("/proc/%d/comm", peer.pid);
    g_autofree char *shown =
        text_printable(g_file_get_contents(path, &command, NULL, NULL) ? g_strchomp(command) : "?");
    g_autofree char *name = g_strconcat(shown, key, NULL);
    process = fab_process_new(server->fab, name);
    g_hash_table_insert(server->processes, g_steal_pointer(&key), process);
    return process;
}

static int open_device(Connection *connection, FabPort *port, bool is_issm, uint32_t flags)
{
    FabClientCalls calls = {on_mad, connection_close, connection};

    connection->port = port;
    int error = fab_client_open(find_process(connection), port, &calls, &connection->client);
    if (error || !is_issm)
        return error;
    close_departed(connection);
    error = fab_client_hold_issm(connection->client);
    return error == EAGAIN && !(flags & O_NONBLOCK) ? WAITING : error;
}

static FabNode *find_host(const Fab *fab, const char *name)
{
    FabNode *node = *name ? fab_node(fab, name) : NULL;

    for (unsigned i = 0; !*name && !node && i < fab_node_count(fab); i++)
        if (fab_node_type(fab_node_at(fab, i)) == FAB_HCA)
            node = fab_node_at(fab, i);
    return node && fab_node_type(node) == FAB_HCA ? node : NULL;
}

static int serve_path(Connection *connection, Request *request)
{
    const char *host = request->data, *end = host + request->header.length;

    if (connection->client || end == host || end[-1] || host + strlen(host) + 1 == end)
        return EINVAL;
    const FabNode *node = find_host(connection->server->fab, host);
    g_autofree char *path = g_canonicalize_filename(host + strlen(host) + 1, "/");
    FabPort *issm = sysfs_device_port(node, path, "issm"), *port = issm ? issm : sysfs_device_port(node, path, "umad");
    if (port && request->header.kind == REQUEST_OPEN)
        return open_device(connection, port, issm != NULL, request->header.value);
    if (port && request->header.kind == REQUEST_ACCESS)
        return fab_node_device(node) == FAB_DEVICE_DENIED ? EACCES : 0;

    g_autofree char *names = request->header.kind == REQUEST_OPEN ? NULL : sysfs_list(node, path);
    if (names)
        request->reply_text = g_strdup(listings_folder(connection->server->listings, names));
    else if (request->header.kind != REQUEST_LIST)
        request->reply_text = sysfs_read(node, path);
    return request->reply_text ? 0 : ENOENT;
}

static int serve_registration(Connection *connection, Request *request)
{
    const Registration *asked = request->data;

    if (request->header.length != sizeof *asked)
        return EINVAL;
    FabAgentSpec spec = {
        asked->mgmt_class, asked->class_version, asked->rmpp_version, {asked->methods[0], asked->methods[1]}};
    close_departed(connection);
    return fab_client_register(connection->client, &spec, &request->reply_value);
}

static int serve(Connection *connection, Request *request)
{
    uint64_t length = request->header.length;

    if (request->header.kind <= REQUEST_LIST)
        return serve_path(connection, request);
    if (!connection->client)
        return EINVAL;
    switch (request->header.kind) {
    case REQUEST_WRITE:
        return length < UMAD_HEADER_BYTES
                   ? EINVAL
                   : fab_client_send(connection->client, request->data, length - UMAD_HEADER_BYTES);
    case REQUEST_REGISTER:
        return serve_registration(connection, request);
    case REQUEST_UNREGISTER:
        return fab_client_unregister(connection->client, request->header.value);
    case REQUEST_SHORT_READ:
        fab_client_report_short_read(connection->client);
        return 0;
    default:
        return EINVAL;
    }
}

void connection_receive(Message *message)
{
    Connection *connection = message->sender;
    Request request = {.header = message->header, .data = message->data};
    bool is_posted = message->reply_fd < 0;

    if (message->is_hang_up || (is_posted && message->header.kind != REQUEST_WRITE)) {
        connection_close(connection);
        return;
    }
    int error = message->is_complete ? serve(connection, &request) : EINVAL;
    if (error == WAITING) {
        connection->issm_reply = message->reply_fd;
        g_queue_push_tail(&connection->server->issm_waiters, connection);
    } else if (!is_posted) {
        send_reply(message->reply_fd, error, request.reply_value, request.reply_text);
    }
    message->reply_fd = -1;
    g_free(request.reply_text);
}

void connection_start(Server *server, int fd)
{
    Connection *connection = g_new(Connection, 1);

    *connection = (Connection){.server = server, .link.data = connection, .fd = fd, .watch.data = connection};
    g_queue_push_tail_link(&server->connections, &connection->link);
    uv_poll_init(server->loop, &connection->watch, fd);
    inbox_listen(server->inbox, fd, connection);
}

void connections_grant_issm(Server *server)
{
    for (GList *link = server->issm_waiters.head, *next = NULL; link; link = next) {
        Connection *connection = link->data;

        next = link->next;
        if (fab_client_hold_issm(connection->client) == 0) {
            send_reply(connection->issm_reply, 0, 0, NULL);
            g_queue_delete_link(&server->issm_waiters, link);
        }
    }
}

void connections_close(Server *server)
{
    while (server->connections.head)
        connection_close(server->connections.head->data);
}
