#include "http/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/error.h"
#include "config/cluster_list.h"

enum { MAX_CONNECTIONS = 64, MAX_CONNECTIONS_PER_ADDRESS = 16, IDLE_S = 10 };

#define CONTENT_POLICY                                                                                                 \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"

struct HttpServer {
    int listener;
    struct MHD_Daemon *daemon; /* Once there is one, it owns the listener. */
    Site site;
};

static struct addrinfo *parse_address(const char *address, GError **error)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *found = NULL;
    ClusterMember place = {0};

    if (!http_address_parse(address, &place, error))
        return NULL;
    g_autofree char *service = g_strdup_printf("%u", place.port);
    int failure = getaddrinfo(place.host, service, &hints, &found);

    if (failure)
        error_set(error, "--http: cannot use %s: %s; give another address", address, gai_strerror(failure));
    return found;
}

HttpServer *http_server_new(const char *address, GError **error)
{
    struct addrinfo *place = parse_address(address, error);
    const int on = 1;

    if (!place)
        return NULL;
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* At boot the address may not be configured yet. */
    bool is_listening = listener >= 0 && !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
                        !setsockopt(listener, IPPROTO_IP, IP_FREEBIND, &on, sizeof on) &&
                        !bind(listener, place->ai_addr, place->ai_addrlen) && !listen(listener, SOMAXCONN);

    if (!is_listening)
        error_set(error, "--http: cannot listen on %s: %s; choose another port", address, g_strerror(errno));
    if (!is_listening && listener >= 0)
        close(listener);
    freeaddrinfo(place);
    return is_listening ? g_memdup2(&(HttpServer){.listener = listener}, sizeof(HttpServer)) : NULL;
}

static enum MHD_Result send_page(struct MHD_Connection *connection, Page page)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(strlen(page.body), page.body, g_free);

    if (!response) {
        g_free(page.body);
        return MHD_NO;
    }
    MHD_add_response_header(response, "Content-Type", page.type);
    MHD_add_response_header(response, "Content-Security-Policy", CONTENT_POLICY);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, page.code, response);

    MHD_destroy_response(response);
    return result;
}

/* It answers as soon as the headers are in, so no body is read and the connection then closes. */
static enum MHD_Result on_request(void *site, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
                                  size_t *body_size G_GNUC_UNUSED, void **state G_GNUC_UNUSED)
{
    if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
        return send_page(connection, page_of_text(MHD_HTTP_METHOD_NOT_ALLOWED, "HTTP changes nothing; use qsmctl."));
    return send_page(connection,
                     site_get(site, path, MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "what"),
                              MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "filter")));
}

bool http_server_start(HttpServer *server, const Site *site, GError **error)
{
    server->site = *site;
    server->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
                                      NULL, NULL, on_request, &server->site, MHD_OPTION_LISTEN_SOCKET, server->listener,
                                      MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                                      MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS_PER_ADDRESS,
                                      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S, MHD_OPTION_END);
    return server->daemon || error_set(error, "--http: cannot start the server; raise the limits on files and threads");
}

void http_server_free(HttpServer *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    else
        close(server->listener);
    g_free(server);
}
