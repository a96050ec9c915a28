#include "sa/reports.h"

#include "base/clock.h"
#include "sa/key_table.h"
#include "sa/subscriptions.h"
#include "sa/trust.h"

/* The kernel refuses a transaction that it still waits for, so it must give up before the retry. */
enum { KERNEL_TIMEOUT_MS = 1000, EVENTS_PER_TURN = 1024, SEND_WORK = 16 };

typedef struct {
    DbKey key; /* First, so that a subscriber is its own key. */
    Subscription subscription;
    GQueue *queue;
    GList link;
    uint64_t next; /* The event that it is at. */
    uint32_t tid;  /* 0 unless a Report of that is under way. */
    unsigned tries;
    int64_t retry_ms;
} Subscriber;

void reports_init(Reports *reports, MadDevice *device)
{
    *reports = (Reports){.device = device, .subscribers = key_table_new(), .by_tid = g_hash_table_new(NULL, NULL)};
    events_init(&reports->events);
}

void reports_clear(Reports *reports)
{
    events_clear(&reports->events);
    g_hash_table_unref(reports->subscribers);
    g_hash_table_unref(reports->by_tid);
}

static void move(Subscriber *subscriber, GQueue *queue)
{
    if (subscriber->queue)
        g_queue_unlink(subscriber->queue, &subscriber->link);
    subscriber->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &subscriber->link);
}

static void go_on_to(Reports *reports, Subscriber *subscriber, uint64_t event)
{
    if (subscriber->tid)
        g_hash_table_remove(reports->by_tid, GUINT_TO_POINTER(subscriber->tid));
    subscriber->tid = subscriber->tries = 0;
    subscriber->next = event;
}

static void follow_subscription(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Reports *reports = user;
    Subscriber *subscriber = g_hash_table_lookup(reports->subscribers, key);
    Subscription subscription;

    if (subscriber) {
        go_on_to(reports, subscriber, 0);
        move(subscriber, NULL);
        g_hash_table_remove(reports->subscribers, key);
    }
    if (!db_subscription_of(key, after, &subscription))
        return;
    subscriber = g_new(Subscriber, 1);
    *subscriber = (Subscriber){*key, subscription, .link.data = subscriber, .next = reports->events.end};
    g_hash_table_add(reports->subscribers, subscriber);
    move(subscriber, &reports->idle);
}

void reports_follow(Reports *reports, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_SUBSCRIPTION, 0), 0, follow_subscription, reports);
}

bool reports_have_subscribers(const Reports *reports)
{
    return g_hash_table_size(reports->subscribers);
}

static void abandon(void *subscriber, void *value G_GNUC_UNUSED, void *user)
{
    Reports *reports = user;

    go_on_to(reports, subscriber, reports->events.end);
    move(subscriber, &reports->idle);
}

void reports_abandon(Reports *reports)
{
    g_hash_table_foreach(reports->subscribers, abandon, reports);
    events_forget_before(&reports->events, reports->events.end);
}

void reports_take_answer(Reports *reports, uint32_t tid)
{
    Subscriber *subscriber = g_hash_table_lookup(reports->by_tid, GUINT_TO_POINTER(tid));

    if (!subscriber)
        return;
    reports->confirmed++;
    go_on_to(reports, subscriber, subscriber->next + 1);
    move(subscriber, &reports->ready);
}

typedef struct {
    Reports *reports;
    const Subnet *subnet;
    int64_t now_ms;
    uint64_t fence_token;
    unsigned work;
} Turn;

/* Hosts reach the SA through the default partition, whose index may differ from one member to the next. */
static uint16_t default_pkey_index(const Port *own)
{
    for (uint16_t index = 0; own && index < own->pkey_count; index++)
        if (own->pkeys[index] == (PKEY_DEFAULT | PKEY_FULL))
            return index;
    return 0;
}

static void send_report(Turn *turn, Subscriber *subscriber, const Port *port, const SaNotice *notice)
{
    Reports *reports = turn->reports;
    const Subscription *subscription = &subscriber->subscription;
    g_autoptr(MadBuffer) report = mad_buffer_new(MAD_BYTES);
    ib_mad_addr_t *address = mad_buffer_address(report);

    while (!subscriber->tid)
        subscriber->tid = ++reports->last_tid;
    g_hash_table_insert(reports->by_tid, GUINT_TO_POINTER(subscriber->tid), subscriber);
    *address =
        (ib_mad_addr_t){.qpn = htobe32(subscription->info.qpn),
                        .qkey = htobe32(UMAD_QKEY),
                        .lid = htobe16((uint16_t)(port->lid + (subscription->lid_offset & ((1U << port->lmc) - 1)))),
                        .sl = subscription->sl,
                        .pkey_index = default_pkey_index(subnet_own_port(turn->subnet))};
    if (subscription->has_grh) {
        SaGid gid = subnet_gid(turn->subnet, port);

        address->grh_present = address->hop_limit = 1;
        memcpy(address->gid, (uint64_t[]){htobe64(gid.prefix), htobe64(gid.id)}, sizeof address->gid);
    }
    sa_report_encode(notice, subscriber->tid, report->mad);
    mad_transmit(reports->device, report, KERNEL_TIMEOUT_MS, turn->fence_token); /* A failure costs one try. */
    turn->work += SEND_WORK;
    subscriber->tries++;
    subscriber->retry_ms = turn->now_ms + REPORT_RETRY_MS;
}

/* It may have subscribed with the well-known key before the policy isolated. */
static bool is_wanted(const Subnet *subnet, Subscription subscription, const Event *event)
{
    subscription.is_trusted = subscription.is_trusted && sa_key_counts_from(subnet, subscription.port_guid);
    return subscription_wants(&subscription, &event->notice, event->port.lid);
}

/* Returns the queue that it belongs in now. */
static GQueue *advance(Turn *turn, Subscriber *subscriber)
{
    Reports *reports = turn->reports;
    const Events *events = &reports->events;
    const Port *port = fabric_port(turn->subnet->fabric, subscriber->subscription.port_guid);

    if (subscriber->next < events->first) {
        reports->lost += events->first - subscriber->next;
        go_on_to(reports, subscriber, events->first);
    }
    for (; subscriber->next < events->end; go_on_to(reports, subscriber, subscriber->next + 1)) {
        const Event *event = events_get(events, subscriber->next);

        if (turn->work++ > EVENTS_PER_TURN)
            return &reports->ready;
        if (!port || !port->lid || !is_wanted(turn->subnet, subscriber->subscription, event) ||
            !event_is_seen_by(event, port))
            continue;
        if (subscriber->tries < REPORT_TRIES && turn->now_ms - event->at_ms <= REPORT_MAX_AGE_MS) {
            send_report(turn, subscriber, port, &event->notice);
            return &reports->waiting;
        }
        reports->lost++;
    }
    return &reports->idle;
}

static int64_t next_retry_ms(Reports *reports)
{
    const Subscriber *first = g_queue_peek_head(&reports->waiting);

    return first ? first->retry_ms : NEVER;
}

int64_t reports_run(Reports *reports, const Subnet *subnet, int64_t now_ms, uint64_t fence_token)
{
    Turn turn = {reports, subnet, now_ms, fence_token, 0};

    while (reports->woken_at != reports->events.end && reports->idle.length)
        move(g_queue_peek_head(&reports->idle), &reports->ready);
    reports->woken_at = reports->events.end;
    while (next_retry_ms(reports) <= now_ms)
        move(g_queue_peek_head(&reports->waiting), &reports->ready);
    while (reports->ready.length && turn.work < EVENTS_PER_TURN) {
        Subscriber *subscriber = g_queue_peek_head(&reports->ready);

        move(subscriber, advance(&turn, subscriber));
    }
    if (!reports->ready.length && !reports->waiting.length)
        events_forget_before(&reports->events, reports->events.end);
    return reports->ready.length ? now_ms : next_retry_ms(reports);
}
