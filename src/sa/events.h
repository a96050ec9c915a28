/* sa/events.h: the latest notices, in order: ports and groups that come and go, and traps. The Sa owns it. */
#pragma once
#include "mad/sa_notices.h"
#include "sa/subnet.h"

enum { SA_MAX_EVENTS = 1 << 16 };

typedef struct {
    SaNotice notice;
    int64_t at_ms;
    /* What it is about, as it was then: a port, of which only GUID, LID and keys are set, or else a group. */
    Port port;
    uint16_t group_pkey;
} Event;

typedef struct {
    GPtrArray *ring;     /* Of Event, by number. */
    uint64_t first, end; /* The numbers of those that are kept. */
    GHashTable *leaving; /* Of Event, by GUID: what was in service on the nodes that are about to change. */
} Events;

void events_init(Events *events);
void events_clear(Events *events);

const Event *events_get(const Events *events, uint64_t number);
void events_forget_before(Events *events, uint64_t number);
bool event_is_seen_by(const Event *event, const Port *port);

/* Call these before and after the subnet follows a view. */
void events_prepare(Events *events, const Subnet *subnet, const DbView *next);
void events_follow(Events *events, const Subnet *subnet, int64_t now_ms, const DbView *before);
void events_add_trap(Events *events, const Subnet *subnet, int64_t now_ms, const SmpData *trap, const Port *source);
