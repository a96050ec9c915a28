/* qsmd/chronicler.h: keeps the Chronicle up to date, and in the data folder, on a thread of its own. Any thread may
 * call these. */
#pragma once
#include "api/chronicle.h"
#include "member/member.h"
#include "qsmd/supervisor.h"

#define CHRONICLER_CLIENT (UINT64_MAX - 101) /* Whose replies go to chronicler_take_reply(). */

typedef struct Chronicler Chronicler;

/* The supervisor is shown each new status. */
Chronicler *chronicler_start(const Options *options, Member *member, Supervisor *supervisor);
void chronicler_stop(Chronicler *chronicler); /* Stores what was noted, and frees it. */

void chronicler_take_reply(Chronicler *chronicler, GBytes *reply);
void chronicler_note(Chronicler *chronicler, json_t *event); /* Takes the event, and never waits. */
GBytes *chronicler_reply(Chronicler *chronicler, const char *filter);
