/* watch-host FROM TO: what programs on a host notice. FROM pings TO, resolves rdma_cm routes to it, and is a member of
 * an rdma_cm multicast group. It prints "watching" once all three work, and its counts after SIGTERM or SIGINT. */
#include "cm.h"
#include "echo.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>

enum { PING_EVERY_US = 10000, PINGS_FOR_A_ROUTE = 2, PINGS_FOR_A_JOIN = 10 };
/* IPoIB holds a few packets while it asks for a path, and rdma_cm has its own timeout. */
enum { LAST_ANSWER_US = 2500000 };
/* A second IPv4 address of ib0, whose neighbours ping-host leaves alone. */
#define INTERFACE "ib0:watch"
#define GROUP 0xEF010101 /* 239.1.1.1 */

typedef struct {
    unsigned pings, replies, routes, good_routes, multicast_errors;
    int64_t longest_gap_us, slowest_route_us;
} Counts;

typedef struct {
    Host from, to;
    int echoes, cm;
    CmRequest membership;
    bool is_member;
    unsigned pending_routes;
    int64_t last_reply_us;
    Counts counts;
} Watch;

static volatile sig_atomic_t is_ending;

static void end(G_GNUC_UNUSED int number)
{
    is_ending = true;
}

static void note_route(Watch *watch, CmRequest *route)
{
    Counts *counts = &watch->counts;

    if (route->outcome == CM_ROUTED) {
        counts->good_routes++;
        counts->slowest_route_us = MAX(counts->slowest_route_us, g_get_monotonic_time() - route->began_us);
    }
    watch->pending_routes--;
    g_free(route);
}

static void send_next(Watch *watch)
{
    Counts *counts = &watch->counts;
    Address group = {.ipv4 = {AF_INET, .sin_addr = {htonl(GROUP)}}};

    if (counts->pings % PINGS_FOR_A_JOIN == 0 && watch->membership.outcome == CM_FAILED)
        cm_start(watch->cm, &watch->membership, &watch->from, &group);
    if (counts->pings % PINGS_FOR_A_ROUTE == 0) {
        CmRequest *route = g_new(CmRequest, 1);

        counts->routes++;
        watch->pending_routes++;
        cm_start(watch->cm, route, &watch->from, &watch->to.ipv4);
        if (route->outcome != CM_PENDING)
            note_route(watch, route);
    }
    echo_send(watch->echoes, &watch->to.ipv4, (uint16_t)counts->pings++);
}

static void note_reply(Watch *watch)
{
    int64_t now_us = g_get_monotonic_time();

    watch->counts.replies++;
    watch->counts.longest_gap_us = MAX(watch->counts.longest_gap_us, now_us - watch->last_reply_us);
    watch->last_reply_us = now_us;
}

static void receive(Watch *watch, int64_t until_us)
{
    struct pollfd inputs[] = {{watch->echoes, POLLIN, 0}, {watch->cm, POLLIN, 0}};
    int64_t left_us = MAX(until_us - g_get_monotonic_time(), 0);

    ppoll(inputs, G_N_ELEMENTS(inputs), &(struct timespec){left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000},
          NULL);
    while (inputs[0].revents && echo_receive(watch->echoes, &watch->to.ipv4, &(uint16_t){0}))
        note_reply(watch);
    for (CmRequest *request = NULL; inputs[1].revents && (request = cm_next(watch->cm));) {
        if (!request->is_join) {
            note_route(watch, request);
            continue;
        }
        watch->counts.multicast_errors += watch->is_member;
        watch->is_member = request->outcome == CM_JOINED;
    }
}

static void run_until(Watch *watch, bool (*is_done)(const Watch *watch))
{
    for (int64_t next_us = g_get_monotonic_time(); !is_ending && !(is_done && is_done(watch));) {
        send_next(watch);
        for (next_us += PING_EVERY_US; g_get_monotonic_time() < next_us;)
            receive(watch, next_us);
    }
    int64_t until_us = g_get_monotonic_time() + LAST_ANSWER_US;

    while ((watch->pending_routes || watch->counts.replies < watch->counts.pings) && g_get_monotonic_time() < until_us)
        receive(watch, until_us);
}

static bool is_all_working(const Watch *watch)
{
    return watch->counts.replies && watch->counts.good_routes && watch->is_member;
}

int main(int argc, char **argv)
{
    static Watch watch = {.membership.outcome = CM_FAILED};
    const Counts *counts = &watch.counts;

    if (argc != 3 || !host_exists(argv[1]) || !host_exists(argv[2]) || !host_read(&watch.from, argv[1], INTERFACE) ||
        !host_read(&watch.to, argv[2], INTERFACE) || (watch.echoes = echo_open(&watch.from, AF_INET)) < 0) {
        fputs("watch-host: two hosts that have ib0 are needed; write watch-host FROM TO\n", stderr);
        return EXIT_FAILURE;
    }
    watch.cm = cm_open();
    signal(SIGTERM, end);
    signal(SIGINT, end);
    run_until(&watch, is_all_working);
    watch.counts = (Counts){0};
    watch.last_reply_us = g_get_monotonic_time();
    puts("watching");
    fflush(stdout);
    run_until(&watch, NULL);
    printf("pings=%u lost=%d gap_ms=%ld routes=%u route_errors=%u slowest_route_ms=%ld multicast_errors=%u\n",
           counts->pings, (int)counts->pings - (int)counts->replies, counts->longest_gap_us / 1000, counts->routes,
           counts->routes - counts->good_routes, counts->slowest_route_us / 1000, counts->multicast_errors);
    return EXIT_SUCCESS;
}
