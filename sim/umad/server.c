#include "base/error.h"
#include "umad/connection.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

/* Sleeping and waking takes longer than this, so the model's clock may lead by as much. */
enum { LEAD_US = 25 };

void server_catch_up(Server *server)
{
    int64_t until_us = inbox_collect(server->inbox);

    for (Message *message; (message = inbox_take(server->inbox, until_us)); message_free(message)) {
        fab_advance(server->fab, message->sent_us - server->start_us);
        connection_receive(message);
    }
    connections_grant_issm(server);
    fab_advance(server->fab, until_us - server->start_us);
    while (fab_next_event(server->fab) <= until_us + LEAD_US - server->start_us)
        fab_advance(server->fab, fab_next_event(server->fab));
    connections_flush(server);
}

/* libuv's timers count milliseconds, and a hop takes a microsecond. An alarm that is too early is left to ring: most
 * are for timeouts that an answer has cancelled. */
static void set_alarm(Server *server, int64_t at_us)
{
    struct itimerspec alarm = {.it_value = {at_us / FAB_SECOND, at_us % FAB_SECOND * 1000}};

    if (server->alarm_us && server->alarm_us <= at_us)
        return;
    timerfd_settime(server->alarm, TFD_TIMER_ABSTIME, &alarm, NULL);
    server->alarm_us = at_us;
}

static void stay_awake(G_GNUC_UNUSED uv_idle_t *handle)
{
}

/* All the work is done here. The watches only end the sleep. */
static void before_sleep(uv_prepare_t *handle)
{
    Server *server = handle->data;

    server_catch_up(server);
    int64_t next_us = fab_next_event(server->fab);
    if (!inbox_is_empty(server->inbox) || next_us <= g_get_monotonic_time() + LEAD_US - server->start_us) {
        uv_idle_start(&server->sleeplessness, stay_awake);
        return;
    }
    uv_idle_stop(&server->sleeplessness);
    if (next_us != FAB_NEVER)
        set_alarm(server, server->start_us + next_us);
}

static void on_request(G_GNUC_UNUSED uv_poll_t *watch, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
}

static void on_alarm(uv_poll_t *watch, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    Server *server = watch->data;
    uint64_t rings = 0;

    if (read(server->alarm, &rings, sizeof rings) > 0)
        server->alarm_us = 0;
}

static void on_connect(uv_poll_t *watch, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    Server *server = watch->data;
    int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0)
        connection_start(server, fd);
}

/* A socket that nobody listens on is what a killed server left behind. */
static void remove_if_stale(int fd, const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
}

static int listen_on(const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path) {
        error_set(error, "%s is too long for a socket; use at most %zu bytes", path, sizeof address.sun_path - 1);
        return -1;
    }
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    remove_if_stale(fd, &address);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error_set(error, "cannot listen on %s: %s; name a free path in a folder that you can write", path,
              g_strerror(errno));
    close(fd);
    return -1;
}

Server *server_new(uv_loop_t *loop, Fab *fab, const char *socket_path, GError **error)
{
    int listener = listen_on(socket_path, error);

    if (listener < 0)
        return NULL;
    g_autofree char *folders = g_strconcat(socket_path, ".sysfs", NULL);
    Server *server = g_new(Server, 1);
    *server = (Server){.loop = loop,
                       .fab = fab,
                       .socket_path = g_strdup(socket_path),
                       .listener = listener,
                       .alarm = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
                       .open_handles = 5,
                       .inbox = inbox_new(),
                       .start_us = g_get_monotonic_time() - fab_now(fab),
                       .listings = listings_new(folders),
                       .processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    server->listener_watch.data = server->alarm_watch.data = server->before_sleep.data = server;
    uv_poll_init(loop, &server->listener_watch, server->listener);
    uv_poll_start(&server->listener_watch, UV_READABLE, on_connect);
    uv_poll_init(loop, &server->alarm_watch, server->alarm);
    uv_poll_start(&server->alarm_watch, UV_READABLE, on_alarm);
    server->inbox_watch.data = server->sleeplessness.data = server;
    uv_poll_init(loop, &server->inbox_watch, inbox_fd(server->inbox));
    uv_poll_start(&server->inbox_watch, UV_READABLE, on_request);
    uv_idle_init(loop, &server->sleeplessness);
    uv_prepare_init(loop, &server->before_sleep);
    uv_prepare_start(&server->before_sleep, before_sleep);
    return server;
}

static void on_closed(uv_handle_t *handle)
{
    Server *server = handle->data;

    if (--server->open_handles > 0)
        return;
    close(server->listener);
    close(server->alarm);
    unlink(server->socket_path);
    inbox_free(server->inbox);
    listings_free(server->listings);
    g_hash_table_unref(server->processes);
    g_free(server->socket_path);
    g_free(server);
}

void server_close(Server *server)
{
    connections_close(server);
    uv_close((uv_handle_t *)&server->listener_watch, on_closed);
    uv_close((uv_handle_t *)&server->alarm_watch, on_closed);
    uv_close((uv_handle_t *)&server->inbox_watch, on_closed);
    uv_close((uv_handle_t *)&server->sleeplessness, on_closed);
    uv_close((uv_handle_t *)&server->before_sleep, on_closed);
}
