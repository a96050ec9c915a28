#include "qsmd/clients.h"

#include "api/policy/offers.h"
#include "qsmd/files.h"

#define CLIENT_ONCE UINT64_MAX /* The daemon itself, waiting for the subnet. */

static void log_options(const Clients *clients, const Options *fresh)
{
    files_log_warnings(fresh);
    files_log_local_changes(clients->options, fresh);
}

static void offer_files(void *user, const Reading *reading, uint64_t client G_GNUC_UNUSED, GBytes *bytes G_GNUC_UNUSED)
{
    Clients *clients = user;

    if (!reading->options) {
        g_warning("files not adopted reason=\"%s\"", reading->error->message);
        return;
    }
    member_offer_files(clients->member, &reading->files, false);
    log_options(clients, reading->options);
}

static void record_files_and_reply(void *user, const Reading *reading, uint64_t client, GBytes *reply)
{
    Clients *clients = user;

    if (reading->options)
        member_offer_files(clients->member, &reading->files, true);
    control_socket_reply(clients->control, client, reply);
}

static void submit(void *user, const Reading *reading G_GNUC_UNUSED, uint64_t client, GBytes *request)
{
    Clients *clients = user;

    if (control_socket_is_waiting(clients->control, client))
        member_request(clients->member, client, request);
}

static void submit_with_own_files(void *user, const Reading *reading, uint64_t client, GBytes *bytes)
{
    Clients *clients = user;
    const char *name = cluster_own_name(&clients->options->cluster);
    scoped_message Pb__Request *request = message_unpack(&pb__request__descriptor, bytes);

    if (!reading->options) {
        g_autoptr(GBytes) refusal = reply_new(EXIT_REFUSED, NULL, "%s", reading->error->message);

        control_socket_reply(clients->control, client, refusal);
        return;
    }
    if (g_str_equal(request->verb, VERB_OFFER) && !request_text(request, "dry-run")) {
        log_options(clients, reading->options);
        member_request_sweep(clients->member);
    }
    offers_attach(request, &reading->files, name);
    request_add(request, OFFERED_BY, name, NULL);
    g_autoptr(GBytes) packed = message_pack(&request->base);

    submit(clients, NULL, client, packed);
}

static void name_key_file(Clients *clients, uint64_t client)
{
    const char *file = clients->options->key_file;
    g_autofree char *path = file ? g_canonicalize_filename(file, NULL) : NULL;
    g_autoptr(GBytes) answer = path ? reply_new(EXIT_DONE, NULL, "%s", path)
                                    : reply_new(EXIT_REFUSED, NULL, "This member has no key_file; name the file.");

    control_socket_reply(clients->control, client, answer);
}

static void on_request(void *user, uint64_t client, GBytes *bytes)
{
    Clients *clients = user;
    scoped_message Pb__Request *request = message_unpack(&pb__request__descriptor, bytes);

    if (request && g_str_equal(request->verb, "key file")) {
        name_key_file(clients, client);
        return;
    }
    if (request && watch_take_request(clients->watch, client, request, bytes))
        return;
    if (request && request_text(request, OWN_FILES)) {
        reader_read(clients->reader, submit_with_own_files, client, bytes);
        return;
    }
    if (request && g_str_equal(request->verb, "wait-up")) { /* It waits for the files of a SIGHUP too. */
        reader_follow(clients->reader, submit, client, bytes);
        return;
    }
    if (request && g_str_has_suffix(request->verb, " apply") && !request_text(request, "dry-run"))
        clients->applier = client;
    member_request(clients->member, client, bytes);
}

static void on_client_gone(void *clients, uint64_t client)
{
    member_client_gone(((Clients *)clients)->member, client);
}

bool clients_open(Clients *clients, uv_loop_t *loop, const Options *options, bool is_restart, GError **error)
{
    clients->options = options;
    clients->control =
        control_socket_new(loop, options->socket, &(ControlHooks){on_request, on_client_gone, clients}, error);
    clients->watch = clients->control ? watch_new(loop, options, clients->control, is_restart, error) : NULL;
    clients->reader = clients->watch ? reader_new(loop, options, clients) : NULL;
    return clients->watch != NULL;
}

void clients_close(Clients *clients)
{
    reader_close(clients->reader);
    watch_close(clients->watch);
    control_socket_close(clients->control);
}

void clients_reload(Clients *clients)
{
    reader_read(clients->reader, offer_files, 0, NULL);
}

void clients_stop_when_up(Clients *clients)
{
    scoped_message Pb__Request *request = request_new("wait-up");

    request->timeout_ms = UINT32_MAX;
    g_autoptr(GBytes) packed = message_pack(&request->base);

    member_request(clients->member, CLIENT_ONCE, packed);
}

void clients_reply(Clients *clients, uint64_t client, GBytes *bytes)
{
    if (watch_take_reply(clients->watch, client, bytes))
        return;
    if (client == CLIENT_ONCE) {
        g_message("stopping reason=\"--once\"");
        member_stop(clients->member);
        return;
    }
    /* What was applied is often this member's own file, whose next change should then count. The client may make that
     * change as soon as it has the reply, so the file is read first. */
    if (client == clients->applier)
        reader_read(clients->reader, record_files_and_reply, client, bytes);
    else
        control_socket_reply(clients->control, client, bytes);
}
