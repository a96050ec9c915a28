#include "http/site.h"

#include <microhttpd.h>

#include "api/fabric/lister.h"
#include "base/text.h"
#include "command/reply.h"
#include "http/metrics.h"

#define API "/api/"
#define STUCK "The control thread does not answer; see the log of qsmd."

static const unsigned char status_page[] = {
#include "page.inc"
};

Page page_of_text(unsigned code, const char *line)
{
    g_autofree char *printable = text_printable(line);

    return (Page){code, "text/plain; charset=utf-8", g_strconcat(printable, "\n", NULL)};
}

static Pb__Reply *ask(const Site *site, const char *verb, const char *operand)
{
    scoped_message Pb__Request *request = request_new(verb);

    if (operand)
        request_add_operand(request, operand);
    g_autoptr(GBytes) reply = site->ask(site->user, request);

    return reply ? message_unpack(&pb__reply__descriptor, reply) : NULL;
}

/* The object that qsmctl --json prints. The message is spliced in, so that a large listing is not parsed again. */
static Page api_page(const Site *site, const char *verb, const char *operand)
{
    scoped_message Pb__Reply *reply = ask(site, verb, operand);
    json_auto_t *message = json_text(reply ? reply->message : STUCK);
    g_autofree char *quoted = json_dumps(message, JSON_ENCODE_ANY);
    bool has_object = reply && *reply->json;
    unsigned code = has_object                                    ? MHD_HTTP_OK
                    : reply && reply->exit_status == EXIT_REFUSED ? MHD_HTTP_NOT_FOUND
                                                                  : MHD_HTTP_SERVICE_UNAVAILABLE;

    return (Page){
        code, "application/json",
        g_strconcat("{\"message\":", quoted, has_object ? "," : "}", has_object ? reply->json + 1 : "", "\n", NULL)};
}

static Page status_page_of(const Site *site, const char *path)
{
    scoped_message Pb__Reply *reply = ask(site, "status", NULL);
    json_auto_t *status = reply ? json_loads(reply->json, 0, NULL) : NULL;
    bool is_good = true;

    if (!status)
        return page_of_text(MHD_HTTP_SERVICE_UNAVAILABLE, STUCK);
    if (g_str_equal(path, "/metrics")) {
        json_object_set_new(status, "pending_restart", json_boolean(site->is_restart_pending()));
        return (Page){MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", metrics_text(status, site->own_name)};
    }
    if (g_str_equal(path, "/health"))
        is_good = reply->exit_status == EXIT_DONE;
    if (g_str_equal(path, "/health/ready") || g_str_equal(path, "/readiness"))
        is_good = json_is_true(json_object_get(status, "subnet_up"));
    if (g_str_equal(path, "/health/master") || g_str_equal(path, "/leader"))
        is_good = g_strcmp0(json_string_value(json_object_get(status, "master")), site->own_name) == 0;
    return page_of_text(is_good ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, reply->message);
}

Page site_get(const Site *site, const char *path, const char *what, const char *filter)
{
    static const char *const from_status[] = {"/metrics",      "/health",        "/health/live",
                                              "/health/ready", "/health/master", "/liveness",
                                              "/readiness",    "/leader",        NULL};
    const char *verb = g_str_has_prefix(path, API) ? path + strlen(API) : "";

    if (g_str_equal(path, "/"))
        return (Page){MHD_HTTP_OK, "text/html; charset=utf-8",
                      g_strndup((const char *)status_page, sizeof status_page)};
    if (g_strv_contains(from_status, path))
        return status_page_of(site, path);
    if (g_str_equal(verb, "status"))
        return api_page(site, verb, NULL);
    if (lister_knows(verb) || g_str_equal(verb, "events"))
        return api_page(site, verb, g_str_equal(verb, "lookup") ? what : filter);
    return page_of_text(MHD_HTTP_NOT_FOUND, "There is no such page; try /, /metrics, /health or /api/status.");
}
