/* qsmd/event_keeper.h: keeps the event log up to date, and in the data folder, on a thread of its own. Any thread may
 * call these. */
#pragma once
#include "api/events/event_log.h"
#include "member/member.h"
#include "qsmd/supervisor.h"

#define EVENT_KEEPER_CLIENT (UINT64_MAX - 101) /* Whose replies go to event_keeper_take_reply(). */

typedef struct EventKeeper EventKeeper;

/* The supervisor is shown each new status. */
EventKeeper *event_keeper_start(const Options *options, Member *member, Supervisor *supervisor);
void event_keeper_stop(EventKeeper *keeper); /* Stores what was noted, and frees it. */

void event_keeper_take_reply(EventKeeper *keeper, GBytes *reply);
void event_keeper_note(EventKeeper *keeper, json_t *event); /* Takes the event, and never waits. */
GBytes *event_keeper_reply(EventKeeper *keeper, const char *filter);
