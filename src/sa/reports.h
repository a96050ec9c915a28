/* sa/reports.h: delivers notices to subscribers. Each goes through the events at its own pace, with one Report under
 * way, so it gets them in order and a silent one holds up nobody else. The Sa owns it. */
#pragma once
#include "sa/events.h"
#include "transport/device.h"

enum { REPORT_TRIES = 4, REPORT_RETRY_MS = 1200, REPORT_MAX_AGE_MS = 60000 };

typedef struct {
    MadDevice *device;
    Events events;
    GHashTable *subscribers; /* By record key. It owns them. */
    GHashTable *by_tid;
    GQueue idle, ready, waiting; /* Each subscriber is in one. The waiting ones are in the order of their deadlines. */
    uint64_t woken_at;           /* The end of the events when the idle ones last became ready. */
    uint32_t last_tid;
    uint64_t confirmed, lost;
} Reports;

void reports_init(Reports *reports, MadDevice *device);
void reports_clear(Reports *reports);

void reports_follow(Reports *reports, const DbView *before, const DbView *after); /* The subscriptions. */
bool reports_have_subscribers(const Reports *reports);
void reports_abandon(Reports *reports); /* Gives up all that has happened so far. */

void reports_take_answer(Reports *reports, uint32_t tid);
/* Returns when to call it next. */
int64_t reports_run(Reports *reports, const Subnet *subnet, int64_t now_ms, uint64_t fence_token);
