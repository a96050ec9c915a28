#include "qsmd/control_socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "config/partitions.h"
#include "config/policy_files.h"

enum {
    LENGTH_BYTES = 4,
    MAX_REQUEST_BYTES = PARTITIONS_MAX_BYTES + QOS_POLICY_MAX_BYTES + 65536,
    MAX_CLIENTS = 256,
    READ_BYTES = 65536,
    RETRY_MS = 1000,
};

struct ControlSocket {
    char *path;
    uv_pipe_t listener;
    uv_timer_t retry;
    unsigned closed_handles;
    ControlHooks hooks;
    GHashTable *clients; /* By number. */
    uint64_t last_number;
    char scratch[READ_BYTES];
};

typedef struct {
    uv_pipe_t pipe;
    uv_write_t write;
    ControlSocket *control;
    uint64_t number;
    GByteArray *bytes; /* The request as it comes in, and then the reply. */
    bool has_asked;
} Client;

static void free_client(uv_handle_t *handle)
{
    Client *client = handle->data;

    g_byte_array_unref(client->bytes);
    g_free(client);
}

static void close_client(void *client)
{
    uv_close((uv_handle_t *)&((Client *)client)->pipe, free_client);
}

static void drop(Client *client)
{
    if (!uv_is_closing((uv_handle_t *)&client->pipe))
        g_hash_table_remove(client->control->clients, &client->number);
}

static void lend_scratch(uv_handle_t *handle, size_t size G_GNUC_UNUSED, uv_buf_t *buffer)
{
    *buffer = uv_buf_init(((Client *)handle->data)->control->scratch, READ_BYTES);
}

bool control_socket_is_waiting(ControlSocket *control, uint64_t number)
{
    Client *client = g_hash_table_lookup(control->clients, &number);
    struct pollfd hangup = {0};

    return client && uv_fileno((uv_handle_t *)&client->pipe, &hangup.fd) == 0 && poll(&hangup, 1, 0) <= 0;
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    Client *client = stream->data;
    const ControlHooks *hooks = &client->control->hooks;
    uint32_t length = 0;

    if (size > 0 && !client->has_asked)
        g_byte_array_append(client->bytes, (const uint8_t *)buffer->base, (unsigned)size);
    if (client->bytes->len >= LENGTH_BYTES)
        memcpy(&length, client->bytes->data, LENGTH_BYTES);
    length = GUINT32_FROM_BE(length);
    if (size < 0 || length > MAX_REQUEST_BYTES) {
        if (client->has_asked)
            hooks->gone(hooks->user, client->number);
        drop(client);
    } else if (!client->has_asked && client->bytes->len >= LENGTH_BYTES + length) {
        g_autoptr(GBytes) request = g_bytes_new(client->bytes->data + LENGTH_BYTES, length);

        client->has_asked = true;
        g_byte_array_set_size(client->bytes, 0);
        /* A daemon that was stopped finds requests whose clients gave up long ago. */
        if (control_socket_is_waiting(client->control, client->number))
            hooks->request(hooks->user, client->number, request);
    }
}

static void on_connection(uv_stream_t *listener, int status)
{
    ControlSocket *control = listener->data;

    if (status < 0)
        return;
    Client *client = g_new0(Client, 1);

    uv_pipe_init(listener->loop, &client->pipe, 0);
    client->pipe.data = client->write.data = client;
    client->control = control;
    client->number = ++control->last_number;
    client->bytes = g_byte_array_new();
    g_hash_table_insert(control->clients, &client->number, client);
    if (uv_accept(listener, (uv_stream_t *)&client->pipe) || g_hash_table_size(control->clients) > MAX_CLIENTS ||
        uv_read_start((uv_stream_t *)&client->pipe, lend_scratch, on_read))
        drop(client);
}

static void on_written(uv_write_t *write, int status G_GNUC_UNUSED)
{
    drop(write->data);
}

void control_socket_reply(ControlSocket *control, uint64_t number, GBytes *reply)
{
    Client *client = g_hash_table_lookup(control->clients, &number);
    uint32_t length = GUINT32_TO_BE((uint32_t)g_bytes_get_size(reply));

    if (!client)
        return;
    uv_read_stop((uv_stream_t *)&client->pipe);
    g_byte_array_append(client->bytes, (const uint8_t *)&length, LENGTH_BYTES);
    g_byte_array_append(client->bytes, g_bytes_get_data(reply, NULL), (unsigned)g_bytes_get_size(reply));

    uv_buf_t buffer = uv_buf_init((char *)client->bytes->data, client->bytes->len);

    if (uv_write(&client->write, (uv_stream_t *)&client->pipe, &buffer, 1, on_written))
        drop(client);
}

uid_t control_socket_user(ControlSocket *control, uint64_t number)
{
    Client *client = g_hash_table_lookup(control->clients, &number);
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    int fd = -1;

    if (client && uv_fileno((uv_handle_t *)&client->pipe, &fd) == 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.uid;
}

static bool fail(GError **error, const char *action, const char *path, int number)
{
    bool is_of_disk = error_is_of_disk(number);

    g_set_error(error, QSM_ERROR, is_of_disk ? QSM_ERROR_DISK : QSM_ERROR_FAILED,
                "cannot %s %s: %s; %s, or name another place with --socket", action, path, g_strerror(number),
                is_of_disk ? "check the disk" : "run as root");
    return false;
}

/* A daemon that was killed leaves its socket behind. */
static bool clear_way(const char *path, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat file;

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return error_set(error, "the socket path %s is longer than %zu bytes; give a shorter one with --socket", path,
                         sizeof address.sun_path - 1);
    if (g_mkdir_with_parents(folder, 0755))
        return fail(error, "create", folder, errno);
    if (lstat(path, &file))
        return true;
    if (!S_ISSOCK(file.st_mode))
        return error_set(error, "%s exists and is no socket; name another path with --socket", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_live = connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN;

    close(probe);
    if (is_live)
        return error_set(error, "another qsmd is using %s; stop it, or name another path with --socket", path);
    return unlink(path) == 0 || errno == ENOENT || fail(error, "replace", path, errno);
}

static bool start_listening(ControlSocket *control, GError **error)
{
    const char *path = control->path;

    if (!clear_way(path, error))
        return false;

    /* Nobody can connect before it listens, so there is no moment with a wider mode. */
    int status = uv_pipe_bind(&control->listener, path);

    if (!status && chmod(path, 0600))
        status = -errno;
    if (!status)
        status = uv_listen((uv_stream_t *)&control->listener, SOMAXCONN, on_connection);
    return !status || fail(error, "listen on", path, -status);
}

static void on_retry(uv_timer_t *timer)
{
    ControlSocket *control = timer->data;

    if (!start_listening(control, NULL))
        return;
    g_message("control socket opened path=\"%s\"", control->path);
    uv_timer_stop(timer);
}

ControlSocket *control_socket_new(uv_loop_t *loop, const char *path, const ControlHooks *hooks, GError **error)
{
    ControlSocket *control = g_new0(ControlSocket, 1);
    g_autoptr(GError) cause = NULL;

    control->path = g_strdup(path);
    control->hooks = *hooks;
    control->clients = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, close_client);
    uv_pipe_init(loop, &control->listener, 0);
    uv_timer_init(loop, &control->retry);
    control->listener.data = control->retry.data = control;
    if (start_listening(control, &cause))
        return control;
    if (g_error_matches(cause, QSM_ERROR, QSM_ERROR_DISK)) {
        g_warning("no control socket yet reason=\"%s\"", cause->message);
        uv_timer_start(&control->retry, on_retry, RETRY_MS, RETRY_MS);
        return control;
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    control_socket_close(control);
    return NULL;
}

static void free_control(uv_handle_t *handle)
{
    ControlSocket *control = handle->data;

    if (++control->closed_handles < 2)
        return;
    g_free(control->path);
    g_free(control);
}

void control_socket_close(ControlSocket *control)
{
    g_hash_table_unref(control->clients);
    uv_close((uv_handle_t *)&control->listener, free_control);
    uv_close((uv_handle_t *)&control->retry, free_control);
}
