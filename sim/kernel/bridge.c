#include "kernel/bridge.h"

#include "base/error.h"
#include "kernel/adapter.h"
#include "umad/console.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

/* The model may lead the clock by this much. To sleep for each hop would cost more than the hop. */
enum { LEAD_US = 50 };
enum { MAX_LINE_BYTES = 4096, CONSOLE_BACKLOG = 16 };

struct Bridge {
    Fab *fab;
    Writers *writers;
    GPtrArray *adapters;
    int console;
    bool is_quitting;
};

static bool open_console(Bridge *bridge, uint16_t port, GError **error)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct timeval patience = {.tv_sec = 1}; /* Connections inherit it, so a caller that stops holds nobody for long. */

    bridge->console = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bridge->console < 0 || setsockopt(bridge->console, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
        setsockopt(bridge->console, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
        setsockopt(bridge->console, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int)) ||
        bind(bridge->console, (struct sockaddr *)&address, sizeof address) || listen(bridge->console, CONSOLE_BACKLOG))
        return error_set(error, "the console cannot listen on port %u: %s; choose another", port, g_strerror(errno));
    return true;
}

Bridge *bridge_new(Fab *fab, char **hosts, const char *on_plug, uint16_t console_port, GError **error)
{
    g_autoptr(Bridge) bridge = g_new(Bridge, 1);

    *bridge = (Bridge){fab, writers_new(fab), g_ptr_array_new_with_free_func((GDestroyNotify)adapter_free), -1, false};
    for (char **host = hosts; *host; host++) {
        Adapter *adapter = adapter_new(fab, *host, on_plug, error);

        if (!adapter)
            return NULL;
        g_ptr_array_add(bridge->adapters, adapter);
    }
    return open_console(bridge, console_port, error) ? g_steal_pointer(&bridge) : NULL;
}

void bridge_free(Bridge *bridge)
{
    if (bridge->console >= 0)
        close(bridge->console);
    g_ptr_array_unref(bridge->adapters);
    fab_free(bridge->fab);
    writers_free(bridge->writers);
    g_free(bridge);
}

static bool run_line(Bridge *bridge, const char *line, GString *output, GError **error)
{
    if (g_ascii_strcasecmp(line, "Quit") == 0) {
        bridge->is_quitting = true;
    } else if (g_ascii_strcasecmp(line, "Kernels") == 0) {
        for (unsigned i = 0; i < bridge->adapters->len; i++)
            adapter_show(bridge->adapters->pdata[i], output);
    } else {
        return console_run(bridge->fab, bridge->writers, line, output, error);
    }
    return true;
}

/* As on qsm-fabric's console, the last line of the answer is "ok" or starts with "error:". */
static void serve_console(Bridge *bridge)
{
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    char line[MAX_LINE_BYTES];
    int connection = accept4(bridge->console, NULL, NULL, SOCK_CLOEXEC);
    FILE *caller = connection < 0 ? NULL : fdopen(connection, "r");

    if (!caller)
        return;
    if (fgets(line, sizeof line, caller)) {
        run_line(bridge, g_strstrip(line), output, &error);
        if (output->len == 0) /* Those that only look are asked again and again. */
            g_message("console: %s", line);
        g_string_append_printf(output, "%s%s\n", error ? "error: " : "ok", error ? error->message : "");
        send(connection, output->str, output->len, MSG_NOSIGNAL);
    }
    fclose(caller);
}

static void catch_up(Bridge *bridge)
{
    int64_t now_us = g_get_monotonic_time();

    fab_advance(bridge->fab, MAX(now_us, fab_now(bridge->fab)));
    while (fab_next_event(bridge->fab) <= now_us + LEAD_US)
        fab_advance(bridge->fab, fab_next_event(bridge->fab));
}

static void await_work(const Bridge *bridge, struct pollfd *watched, unsigned count)
{
    int64_t next_us = fab_next_event(bridge->fab), wait_us = MAX(next_us - g_get_monotonic_time(), 0);
    struct timespec wait = {wait_us / FAB_SECOND, wait_us % FAB_SECOND * 1000};

    if (ppoll(watched, count, next_us == FAB_NEVER ? NULL : &wait, NULL) < 0 && errno != EINTR)
        g_error("cannot wait: %s", g_strerror(errno));
}

void bridge_run(Bridge *bridge)
{
    const GPtrArray *adapters = bridge->adapters;
    g_autofree struct pollfd *watched = g_new(struct pollfd, adapters->len + 1);

    for (unsigned i = 0; i <= adapters->len; i++)
        watched[i] =
            (struct pollfd){i < adapters->len ? adapter_descriptor(adapters->pdata[i]) : bridge->console, POLLIN, 0};
    while (!bridge->is_quitting) {
        catch_up(bridge);
        for (unsigned i = 0; i < adapters->len; i++)
            adapter_follow(adapters->pdata[i]);
        await_work(bridge, watched, adapters->len + 1);
        catch_up(bridge);
        for (unsigned i = 0; i < adapters->len; i++)
            if (watched[i].revents)
                adapter_serve(adapters->pdata[i]);
        if (watched[adapters->len].revents)
            serve_console(bridge);
    }
}
