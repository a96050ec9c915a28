/* ping-host: whether hosts of the guest can find and reach each other. A neighbour that is remembered, or carrier,
 * would outlast a dead broadcast group, so both ends forget each other before each try. */
#include "base/error.h"
#include "cm.h"
#include "echo.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_UNREACHED = 1, EXIT_USAGE = 2 };
enum { TRY_US = 250000, DEFAULT_WAIT_S = 5 };

typedef enum { BY_IPV4, BY_IPV6, BY_ALL_NODES, BY_RDMA_CM, WAY_COUNT } Way;
static const char *const way_names[WAY_COUNT] = {"IPv4", "IPv6", "IPv6 multicast", "rdma_cm"};

typedef struct {
    char **hosts;
    char *interface;
    gboolean ways[WAY_COUNT], is_every_pair;
    double wait_s;
} Job;

static bool await_input(int descriptor, int64_t until_us)
{
    int64_t left_us = until_us - g_get_monotonic_time();

    return left_us > 0 && poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, (int)(left_us / 1000) + 1) > 0;
}

static bool echo_returns(const Host *from, const Host *to, Way way, int64_t until_us)
{
    int family = way == BY_IPV4 ? AF_INET : AF_INET6;
    const Address *peer = host_address(to, family);
    Address all_nodes = {.ipv6 = {AF_INET6, .sin6_addr.s6_addr = {0xFF, 2, [15] = 1}, .sin6_scope_id = from->index}};
    bool has_returned = false;

    if (peer->any.sa_family != family || host_address(from, family)->any.sa_family != family)
        return false;
    host_forget_neighbour(from, peer);
    host_forget_neighbour(to, host_address(from, family));
    int echoes = echo_open(from, family);

    if (echoes < 0)
        return false;
    echo_send(echoes, way == BY_ALL_NODES ? &all_nodes : peer, 1);
    while (!has_returned && await_input(echoes, until_us))
        has_returned = echo_receive(echoes, peer, &(uint16_t){0});
    close(echoes);
    return has_returned;
}

static bool route_resolves(const Host *from, const Host *to, int64_t until_us)
{
    int cm = cm_open();
    CmRequest request;

    cm_start(cm, &request, from, &to->ipv4);
    while (request.outcome == CM_PENDING && await_input(cm, until_us))
        cm_next(cm);
    close(cm);
    return request.outcome == CM_ROUTED;
}

/* A try that fails takes its whole time. */
static bool reaches(const Job *job, const char *from_name, const char *to_name, Way way)
{
    int64_t until_us = g_get_monotonic_time() + TRY_US;
    Host from, to;

    if (host_read(&from, from_name, job->interface) && host_read(&to, to_name, job->interface) &&
        (way == BY_RDMA_CM ? route_resolves(&from, &to, until_us) : echo_returns(&from, &to, way, until_us)))
        return true;
    g_usleep((gulong)MAX(until_us - g_get_monotonic_time(), 0));
    return false;
}

typedef struct {
    const char *from, *to;
    Way way;
} Check;

static GArray *list_checks(const Job *job)
{
    GArray *checks = g_array_new(false, false, sizeof(Check));

    for (Way way = 0; way < WAY_COUNT; way++)
        for (char **from = job->hosts; job->ways[way] && *from && (job->is_every_pair || from == job->hosts); from++)
            for (char **to = job->hosts; *to; to++)
                if (to != from)
                    g_array_append_val(checks, ((Check){*from, *to, way}));
    return checks;
}

/* All must pass in a row, so that one which passed before the damage arrived is made again. */
static bool run(const Job *job)
{
    g_autoptr(GArray) checks = list_checks(job);
    int64_t until_us = g_get_monotonic_time() + (int64_t)(job->wait_s * G_USEC_PER_SEC);

    for (unsigned next = 0, passed = 0; passed < checks->len;) {
        const Check *check = &g_array_index(checks, Check, next);

        if (reaches(job, check->from, check->to, check->way)) {
            next = (next + 1) % checks->len;
            passed++;
        } else if (g_get_monotonic_time() < until_us) {
            passed = 0;
        } else {
            printf("%s does not reach %s by %s on %s.\n", check->from, check->to, way_names[check->way],
                   job->interface);
            return false;
        }
    }
    return true;
}

static bool check_hosts(const Job *job, GError **error)
{
    unsigned count = job->hosts ? g_strv_length(job->hosts) : 0;

    if (count < 2 || (count > 2 && !job->is_every_pair))
        return error_set(error, "two hosts are needed; write ping-host FROM TO");
    for (char **host = job->hosts; *host; host++) {
        if (!host_exists(*host))
            return error_set(error, "%s has no real kernel; \"ip netns\" lists the hosts that do", *host);
        if (g_strv_contains((const char *const *)host + 1, *host))
            return error_set(error, "%s is named twice; name different hosts", *host);
    }
    return true;
}

static bool parse(Job *job, int argc, char **argv, GError **error)
{
    const GOptionEntry options[] = {
        {"ipv4", '4', 0, G_OPTION_ARG_NONE, &job->ways[BY_IPV4], "Ping by IPv4", NULL},
        {"ipv6", '6', 0, G_OPTION_ARG_NONE, &job->ways[BY_IPV6], "Ping by IPv6", NULL},
        {"multicast", 'm', 0, G_OPTION_ARG_NONE, &job->ways[BY_ALL_NODES], "Ping IPv6's group of all nodes", NULL},
        {"route", 'r', 0, G_OPTION_ARG_NONE, &job->ways[BY_RDMA_CM], "Have rdma_cm ask the SA for a route", NULL},
        {"every", 'e', 0, G_OPTION_ARG_NONE, &job->is_every_pair, "From each of several hosts to each other", NULL},
        {"interface", 'I', 0, G_OPTION_ARG_FILENAME, &job->interface, "Use this one and not ib0", "NAME"},
        {"wait", 'w', 0, G_OPTION_ARG_DOUBLE, &job->wait_s, "Keep trying for this long (5)", "SECONDS"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &job->hosts, NULL, "FROM TO"},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);

    g_option_context_set_summary(context,
                                 "Exits 0 if FROM reaches TO over IPoIB after both have forgotten each other.\n"
                                 "Unless other ways are asked for, it must do so by IPv4 and by IPv6.");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (!job->ways[BY_IPV4] && !job->ways[BY_IPV6] && !job->ways[BY_ALL_NODES] && !job->ways[BY_RDMA_CM])
        job->ways[BY_IPV4] = job->ways[BY_IPV6] = true;
    if (!job->interface)
        job->interface = g_strdup("ib0");
    return check_hosts(job, error);
}

static void show_success(const Job *job)
{
    const char *separator = "by";

    if (job->is_every_pair)
        printf("All %u hosts reach each other", g_strv_length(job->hosts));
    else
        printf("%s reaches %s", job->hosts[0], job->hosts[1]);
    for (Way way = 0; way < WAY_COUNT; way++)
        if (job->ways[way]) {
            printf(" %s %s", separator, way_names[way]);
            separator = "and";
        }
    puts(".");
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    Job job = {.wait_s = DEFAULT_WAIT_S};
    int status = EXIT_SUCCESS;

    if (!parse(&job, argc, argv, &error)) {
        fprintf(stderr, "ping-host: %s\n", error->message);
        status = EXIT_USAGE;
    } else if (run(&job)) {
        show_success(&job);
    } else {
        status = EXIT_UNREACHED;
    }
    g_strfreev(job.hosts);
    g_free(job.interface);
    return status;
}
