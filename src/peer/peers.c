/* Both members of a pair dial, so their link is up as soon as the later one has started. When both calls get through,
 * the member that comes first in the list chooses: it sends a frame after the hello only on the call that it keeps. */
#include "peer/peers.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "peer/connection.h"
#include "peer/hello.h"
#include "peer/sockets.h"

enum {
    TICK_MS = 500,
    SILENT_TICKS = 6, /* Ticks, not time: a pause of this process is not the other's silence. */
    FIRST_REDIAL_MS = 20,
    LAST_REDIAL_MS = 1000,
    MAX_CALLS = 64,
    MAX_COMPLAINTS = 64,
};

typedef enum { CALL_STRANGER, CALL_INTRODUCED, CALL_LINK } CallStage;

typedef struct {
    Peers *peers;
    Connection *connection;
    CallStage stage;
    Hello hello; /* Of a stranger: whom it should be. */
    char *who;
    unsigned silent_ticks;
} Call;

typedef struct {
    Peers *peers;
    unsigned index;
    Call *link, *dialled;
    uv_timer_t redial;
    uint64_t redial_ms;
    uv_getaddrinfo_t lookup;
    bool is_looking_up;
    struct addrinfo *addresses, *next_address;
} Member;

struct Peers {
    uv_loop_t *loop;
    Cluster cluster;
    PeersHooks hooks;
    Credentials *credentials;
    uint64_t incarnation;
    int listener_fd;
    uv_poll_t listener;
    uv_timer_t tick;
    Member members[CLUSTER_MAX_MEMBERS];
    GQueue calls;           /* Oldest first. */
    GHashTable *complaints; /* How often each has come up. */
    unsigned holds;         /* Handles and lookups that must end before this is freed. */
    bool is_listening, is_closed;
};

static void dial(Member *member);

static void complain(Peers *peers, const char *who, const char *reason)
{
    g_autofree char *fields = g_strdup_printf("peer=%s reason=\"%s\"", who, reason);
    unsigned *count = g_hash_table_lookup(peers->complaints, fields);

    if (!count && g_hash_table_size(peers->complaints) == MAX_COMPLAINTS)
        return;
    if (!count) {
        count = g_new0(unsigned, 1);
        g_hash_table_insert(peers->complaints, g_strdup(fields), count);
        g_message("no link %s", fields);
    }
    if (++*count % 10000 == 0)
        g_message("no link %s count=%u", fields, *count);
}

static void release(Peers *peers)
{
    if (--peers->holds > 0)
        return;
    for (unsigned i = 0; i < CLUSTER_MAX_MEMBERS; i++)
        uv_freeaddrinfo(peers->members[i].addresses);
    g_clear_pointer(&peers->credentials, credentials_free);
    g_hash_table_unref(peers->complaints);
    g_free(peers);
}

static void on_redial(uv_timer_t *timer)
{
    Peers *peers = timer->data;

    for (unsigned i = 0; i < peers->cluster.count; i++)
        if (timer == &peers->members[i].redial)
            dial(&peers->members[i]);
}

static void dial_later(Member *member)
{
    uv_timer_start(&member->redial, on_redial, member->next_address ? 0 : member->redial_ms, 0);
    if (!member->next_address)
        member->redial_ms = MIN(2 * member->redial_ms, LAST_REDIAL_MS);
}

static void call_free(Call *call)
{
    g_queue_remove(&call->peers->calls, call);
    connection_close(call->connection);
    g_free(call->who);
    g_free(call);
}

/* The hook that this may call can close the Peers. */
static void hang_up(void *user, const char *reason)
{
    Call *call = user;
    Peers *peers = call->peers;
    Member *member = call->hello.member == HELLO_ANYONE ? NULL : &peers->members[call->hello.member];
    bool was_link = call->stage == CALL_LINK;

    if (was_link)
        g_message("link down peer=%s reason=\"%s\"", peers->cluster.members[call->hello.member].name, reason);
    else if (call->stage == CALL_STRANGER)
        complain(peers, call->who, reason);
    if (member && (member->link == call || member->dialled == call)) {
        *(was_link ? &member->link : &member->dialled) = NULL;
        dial_later(member);
    }
    call_free(call);
    if (member && was_link)
        peers->hooks.link_changed(peers->hooks.user, member->index, false);
}

static void make_link(Call *call)
{
    Peers *peers = call->peers;
    Member *member = &peers->members[call->hello.member];

    if (member->link)
        hang_up(member->link, "it called again");
    if (peers->is_closed)
        return;
    if (member->dialled == call)
        member->dialled = NULL;
    member->link = call;
    member->next_address = NULL;
    member->redial_ms = FIRST_REDIAL_MS;
    call->stage = CALL_LINK;
    g_hash_table_remove_all(peers->complaints);
    g_message("link up peer=%s", peers->cluster.members[member->index].name);
    connection_send_sign_of_life(call->connection);
    peers->hooks.link_changed(peers->hooks.user, member->index, true);
}

static void on_secured(void *user)
{
    Call *call = user;
    g_autoptr(GBytes) hello = hello_pack(&call->peers->cluster, call->hello.member, call->peers->incarnation);

    connection_send(call->connection, 0, hello);
}

static void on_hello(Call *call, GBytes *message)
{
    Peers *peers = call->peers;
    g_autoptr(GError) error = NULL;
    Cluster other_list;

    if (!hello_check(&peers->cluster, call->hello.member, message, &call->hello, &other_list, &error)) {
        hang_up(call, error->message);
        if (other_list.count && peers->hooks.other_list)
            peers->hooks.other_list(peers->hooks.user, &other_list);
        return;
    }
    call->stage = CALL_INTRODUCED;
    if (call->hello.member < peers->cluster.self)
        return;
    const Call *link = peers->members[call->hello.member].link;
    if (link && link->hello.incarnation == call->hello.incarnation)
        hang_up(call, "there is a link already");
    else
        make_link(call);
}

static void on_received(void *user, uint8_t channel, GBytes *message)
{
    Call *call = user;
    Peers *peers = call->peers;
    unsigned member = call->hello.member;

    if (call->stage == CALL_STRANGER) {
        if (message)
            on_hello(call, message);
        return;
    }
    call->silent_ticks = 0;
    if (call->stage == CALL_INTRODUCED)
        make_link(call);
    if (message && !peers->is_closed)
        peers->hooks.received(peers->hooks.user, member, channel, message);
}

static Call *call_new(Peers *peers, int fd, unsigned member, const char *who)
{
    static const ConnectionHooks hooks = {on_secured, on_received, hang_up};
    Call *call = g_new(Call, 1);

    *call = (Call){.peers = peers, .hello.member = member};
    call->connection = connection_new(peers->loop, fd, member != HELLO_ANYONE, peers->credentials, &hooks, call);
    if (!call->connection) {
        complain(peers, who, "cannot start a TLS session; check the free memory");
        g_free(call);
        return NULL;
    }
    call->who = g_strdup(who);
    g_queue_push_tail(&peers->calls, call);
    return call;
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
    Member *member = lookup->data;
    Peers *peers = member->peers;

    member->is_looking_up = false;
    uv_freeaddrinfo(member->addresses);
    member->addresses = member->next_address = addresses;
    if (!peers->is_closed) {
        if (status != 0)
            complain(peers, peers->cluster.members[member->index].name,
                     "its host name does not resolve; check --cluster and the DNS");
        dial_later(member);
    }
    release(peers);
}

/* Tries each address of the member in turn, and then looks its name up again. */
static void dial(Member *member)
{
    Peers *peers = member->peers;
    const ClusterMember *listed = &peers->cluster.members[member->index];
    const struct addrinfo *address = member->next_address;

    if (member->link || member->dialled || member->is_looking_up || !*listed->host)
        return;
    if (address) {
        member->next_address = address->ai_next;
        int fd = socket_dial(address);
        if (fd < 0)
            complain(peers, listed->name, g_strerror(errno));
        else
            member->dialled = call_new(peers, fd, member->index, listed->name);
    } else {
        g_autofree char *port = g_strdup_printf("%u", listed->port);
        member->lookup.data = member;
        member->is_looking_up = uv_getaddrinfo(peers->loop, &member->lookup, on_looked_up, listed->host, port,
                                               &(struct addrinfo){.ai_socktype = SOCK_STREAM}) == 0;
        peers->holds += member->is_looking_up;
    }
    if (!member->dialled && !member->is_looking_up)
        dial_later(member);
}

static int is_known(const void *call, const void *unused G_GNUC_UNUSED)
{
    return ((const Call *)call)->hello.member != HELLO_ANYONE;
}

static void on_caller(uv_poll_t *listener, int status G_GNUC_UNUSED, int events G_GNUC_UNUSED)
{
    Peers *peers = listener->data;
    char caller[NI_MAXHOST];
    int fd = socket_accept(peers->listener_fd, caller);

    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
        complain(peers, "unknown", g_strerror(errno));
        uv_poll_stop(listener); /* Until the next tick, or the loop would spin. */
    }
    if (fd < 0)
        return;
    const GList *oldest_stranger = g_queue_find_custom(&peers->calls, NULL, is_known);
    if (peers->calls.length >= MAX_CALLS && oldest_stranger)
        hang_up(oldest_stranger->data, "too many callers have not said who they are");
    call_new(peers, fd, HELLO_ANYONE, caller);
}

static void on_tick(uv_timer_t *tick)
{
    Peers *peers = tick->data;

    uv_poll_start(&peers->listener, UV_READABLE, on_caller);
    for (GList *item = peers->calls.head; item;) {
        Call *call = item->data;

        item = item->next;
        if (++call->silent_ticks > SILENT_TICKS)
            hang_up(call, "silent for 3 s; check that host and the network");
        else if (call->stage == CALL_LINK)
            connection_send_sign_of_life(call->connection);
        if (peers->is_closed)
            return;
    }
}

static bool start_listening(Peers *peers, const ClusterKey *key, GError **error)
{
    peers->credentials = credentials_new(key, error);
    if (!peers->credentials)
        return false;
    peers->listener_fd = socket_listen(&peers->cluster.members[peers->cluster.self], error);
    if (peers->listener_fd < 0)
        return false;
    int result = uv_poll_init(peers->loop, &peers->listener, peers->listener_fd);
    if (result != 0) {
        close(peers->listener_fd);
        return error_set(error, "cannot wait for other members: %s; check the system's limits", uv_strerror(result));
    }
    peers->listener.data = peers;
    peers->holds++;
    uv_poll_start(&peers->listener, UV_READABLE, on_caller);
    return true;
}

static void add_timer(Peers *peers, uv_timer_t *timer)
{
    uv_timer_init(peers->loop, timer);
    timer->data = peers;
    peers->holds++;
}

Peers *peers_new(uv_loop_t *loop, const Cluster *cluster, const ClusterKey *key, const PeersHooks *hooks,
                 GError **error)
{
    Peers *peers = g_new(Peers, 1);

    *peers = (Peers){.loop = loop, .cluster = *cluster, .hooks = *hooks, .holds = 1};
    peers->complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    peers->incarnation = (uint64_t)g_random_int() << 32 | g_random_int();
    peers->is_listening = *cluster->members[cluster->self].host;
    if (!peers->is_listening)
        return peers;
    if (!start_listening(peers, key, error)) {
        release(peers);
        return NULL;
    }
    add_timer(peers, &peers->tick);
    uv_timer_start(&peers->tick, on_tick, TICK_MS, TICK_MS);
    for (unsigned i = 0; i < CLUSTER_MAX_MEMBERS; i++) {
        Member *member = &peers->members[i];

        *member = (Member){.peers = peers, .index = i, .redial_ms = FIRST_REDIAL_MS};
        add_timer(peers, &member->redial);
        if (i != cluster->self)
            dial(member);
    }
    return peers;
}

static int is_in_seats(const void *call, const void *seats)
{
    return !(*(const uint32_t *)seats >> ((const Call *)call)->hello.member & 1);
}

void peers_set_cluster(Peers *peers, const Cluster *cluster)
{
    uint32_t changed = cluster_changed_seats(&peers->cluster, cluster);

    for (const GList *item; (item = g_queue_find_custom(&peers->calls, &changed, is_in_seats));)
        hang_up(item->data, "it is no longer a member");
    peers->cluster = *cluster;
    FOR_EACH_MEMBER (seat, cluster) {
        Member *member = &peers->members[seat];

        if (seat != cluster->self && peers->is_listening) {
            member->next_address = NULL;
            member->redial_ms = FIRST_REDIAL_MS;
            dial_later(member);
        }
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

void peers_close(Peers *peers)
{
    peers->is_closed = true;
    if (peers->is_listening) {
        uv_close((uv_handle_t *)&peers->listener, on_handle_closed);
        close(peers->listener_fd);
        uv_close((uv_handle_t *)&peers->tick, on_handle_closed);
        while (!g_queue_is_empty(&peers->calls))
            call_free(g_queue_peek_head(&peers->calls));
        for (unsigned i = 0; i < CLUSTER_MAX_MEMBERS; i++) {
            peers->members[i].link = NULL;
            uv_close((uv_handle_t *)&peers->members[i].redial, on_handle_closed);
            if (peers->members[i].is_looking_up)
                uv_cancel((uv_req_t *)&peers->members[i].lookup);
        }
    }
    release(peers);
}

void peers_send(Peers *peers, unsigned member, uint8_t channel, GBytes *message)
{
    g_assert(member < CLUSTER_MAX_MEMBERS && g_bytes_get_size(message) <= PEER_MAX_MESSAGE_BYTES);
    if (peers->members[member].link)
        connection_send(peers->members[member].link->connection, channel, message);
}
