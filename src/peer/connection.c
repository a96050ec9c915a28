#include "peer/connection.h"

#include <gnutls/gnutls.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "peer/frames.h"

enum {
    FRAMES_PER_TURN = 16,     /* Then the loop's other work gets its turn. */
    UNSENT_BYTES = 128 << 10, /* What the kernel may hold back. More would queue ahead of small messages. */
};

#define PRIORITIES "SECURE128:-VERS-ALL:+VERS-TLS1.3:-KX-ALL:+ECDHE-PSK:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1"
#define KEY_NAME "quorumsm" /* A caller with two keys gives the fingerprint of its first instead. */

struct Credentials {
    ClusterKey key;
    char print[KEY_PRINT_BYTES], other_print[KEY_PRINT_BYTES];
    gnutls_psk_client_credentials_t client;
    gnutls_psk_server_credentials_t server;
    gnutls_priority_t priorities;
};

typedef enum { CONNECTING, SHAKING_HANDS, SECURED, CLOSED } Stage;

struct Connection {
    uv_poll_t poll;
    int fd, events;
    Stage stage;
    gnutls_session_t session;
    const ConnectionHooks *hooks;
    void *user;
    const char *failure; /* Noticed where no hook may be called. */
    Frames *frames;
    uint8_t frame[FRAME_MAX_BYTES]; /* The one being sent. */
    size_t frame_size;
};

static int find_key(gnutls_session_t session, const char *name, gnutls_datum_t *key)
{
    const Credentials *credentials = gnutls_session_get_ptr(session);
    bool is_other = credentials->key.stage != KEY_ALONE && g_str_equal(name, credentials->other_print);

    if (!is_other && !g_str_equal(name, KEY_NAME) && !g_str_equal(name, credentials->print))
        return -1;
    key->size = sizeof credentials->key.bytes;
    key->data = gnutls_malloc(key->size);
    if (!key->data)
        return -1;
    memcpy(key->data, is_other ? credentials->key.other : credentials->key.bytes, key->size);
    return 0;
}

Credentials *credentials_new(const ClusterKey *key, GError **error)
{
    Credentials *credentials = g_new0(Credentials, 1);

    credentials->key = *key;
    key_fingerprint(key->bytes, credentials->print);
    key_fingerprint(key->other, credentials->other_print);
    const char *name = key->stage == KEY_ALONE ? KEY_NAME : credentials->print;
    gnutls_datum_t secret = {credentials->key.bytes, sizeof key->bytes};
    int result = gnutls_priority_init(&credentials->priorities, PRIORITIES, NULL);
    if (result == 0)
        result = gnutls_psk_allocate_server_credentials(&credentials->server);
    if (result == 0)
        result = gnutls_psk_allocate_client_credentials(&credentials->client);
    if (result == 0)
        result = gnutls_psk_set_client_credentials(credentials->client, name, &secret, GNUTLS_PSK_KEY_RAW);
    if (result != 0) {
        error_set(error, "cannot set up TLS: %s; allow TLS 1.3 with pre-shared keys in the system's crypto policy",
                  gnutls_strerror(result));
        credentials_free(credentials);
        return NULL;
    }
    gnutls_psk_set_server_credentials_function(credentials->server, find_key);
    return credentials;
}

void credentials_free(Credentials *credentials)
{
    g_clear_pointer(&credentials->client, gnutls_psk_free_client_credentials);
    g_clear_pointer(&credentials->server, gnutls_psk_free_server_credentials);
    g_clear_pointer(&credentials->priorities, gnutls_priority_deinit);
    explicit_bzero(&credentials->key, sizeof credentials->key);
    g_free(credentials);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void wait_for(Connection *connection, int events)
{
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, on_ready);
    connection->events = events;
}

/* The shutdown wakes the loop, which then reports the failure. */
static void break_off(Connection *connection, const char *reason)
{
    if (!connection->failure)
        connection->failure = reason;
    shutdown(connection->fd, SHUT_RDWR);
}

static const char *describe(int result)
{
    bool is_hang_up = result == 0 || result == GNUTLS_E_PREMATURE_TERMINATION || result == GNUTLS_E_PULL_ERROR ||
                      result == GNUTLS_E_PUSH_ERROR;

    return is_hang_up ? "the other end closed the connection" : gnutls_strerror(result);
}

static void write_frames(Connection *connection)
{
    for (int i = 0; i < FRAMES_PER_TURN && !connection->failure; i++) {
        if (connection->frame_size == 0)
            connection->frame_size = frames_next(connection->frames, connection->frame);
        if (connection->frame_size == 0) {
            wait_for(connection, UV_READABLE);
            return;
        }
        int result = (int)gnutls_record_send(connection->session, connection->frame, connection->frame_size);
        if (result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED)
            break;
        if (result != (int)connection->frame_size)
            break_off(connection, describe(result));
        connection->frame_size = 0;
    }
    wait_for(connection, UV_READABLE | UV_WRITABLE);
}

static void read_frames(Connection *connection)
{
    for (int i = 0; i < FRAMES_PER_TURN && connection->stage == SECURED; i++) {
        uint8_t frame[FRAME_MAX_BYTES], channel = 0;
        g_autoptr(GBytes) message = NULL;
        int size = (int)gnutls_record_recv(connection->session, frame, sizeof frame);

        if (size < 0 && !gnutls_error_is_fatal(size))
            return;
        if (size <= 0 || !frames_receive(connection->frames, frame, (size_t)size, &channel, &message)) {
            break_off(connection, size <= 0 ? describe(size) : "it sent a malformed or oversized message");
            return;
        }
        connection->hooks->received(connection->user, channel, message);
    }
}

static void shake_hands(Connection *connection)
{
    int result = gnutls_handshake(connection->session);

    if (result == 0) {
        connection->stage = SECURED;
        connection->frames = frames_new();
        wait_for(connection, UV_READABLE);
        connection->hooks->secured(connection->user);
    } else if (!gnutls_error_is_fatal(result)) {
        wait_for(connection, gnutls_record_get_direction(connection->session) ? UV_WRITABLE : UV_READABLE);
    } else {
        gnutls_alert_send_appropriate(connection->session, result);
        break_off(connection, "the TLS handshake failed; check that it is a member and has the same key file");
    }
}

static void finish_connecting(Connection *connection)
{
    int code = 0;

    getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (code != 0)
        connection->failure = g_strerror(code);
    else
        connection->stage = SHAKING_HANDS;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    Connection *connection = poll->data;

    if (connection->stage == CONNECTING)
        finish_connecting(connection);
    if (connection->stage == SHAKING_HANDS)
        shake_hands(connection);
    read_frames(connection); /* Also after an error: the last words of a member that left still count. */
    if (connection->stage == SECURED && (events & UV_WRITABLE))
        write_frames(connection);
    if (connection->stage != CLOSED && (connection->failure || status < 0))
        connection->hooks->failed(connection->user, connection->failure ? connection->failure : describe(0));
}

static bool start_session(Connection *connection, bool is_dialled, Credentials *credentials)
{
    unsigned flags = GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS;

    if (gnutls_init(&connection->session, flags | (is_dialled ? GNUTLS_CLIENT : GNUTLS_SERVER)) != 0)
        return false;
    gnutls_session_set_ptr(connection->session, credentials);
    gnutls_transport_set_int(connection->session, connection->fd);
    gnutls_handshake_set_timeout(connection->session, 0); /* The owner keeps the time. */
    return gnutls_priority_set(connection->session, credentials->priorities) == 0 &&
           gnutls_credentials_set(connection->session, GNUTLS_CRD_PSK,
                                  is_dialled ? (void *)credentials->client : (void *)credentials->server) == 0;
}

Connection *connection_new(uv_loop_t *loop, int fd, bool is_dialled, Credentials *credentials,
                           const ConnectionHooks *hooks, void *user)
{
    Connection *connection = g_new0(Connection, 1);

    connection->fd = fd;
    if (!start_session(connection, is_dialled, credentials) || uv_poll_init(loop, &connection->poll, fd) != 0) {
        g_clear_pointer(&connection->session, gnutls_deinit);
        g_free(connection);
        close(fd);
        return NULL;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BYTES}, sizeof(int));
    connection->poll.data = connection;
    connection->hooks = hooks;
    connection->user = user;
    connection->stage = is_dialled ? CONNECTING : SHAKING_HANDS;
    wait_for(connection, is_dialled ? UV_WRITABLE : UV_READABLE);
    return connection;
}

static void on_closed(uv_handle_t *poll)
{
    g_free(poll->data);
}

void connection_close(Connection *connection)
{
    connection->stage = CLOSED;
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    close(connection->fd);
    gnutls_deinit(connection->session);
    g_clear_pointer(&connection->frames, frames_free);
}

static void write_unless_waiting(Connection *connection)
{
    if (!(connection->events & UV_WRITABLE))
        write_frames(connection);
}

void connection_send(Connection *connection, uint8_t channel, GBytes *message)
{
    if (frames_queue(connection->frames, channel, message))
        write_unless_waiting(connection);
    else
        break_off(connection, "it does not read what it is sent; check that host and the network");
}

void connection_send_sign_of_life(Connection *connection)
{
    frames_queue_sign_of_life(connection->frames);
    write_unless_waiting(connection);
}
