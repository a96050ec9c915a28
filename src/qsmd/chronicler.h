/* qsmd/chronicler.h: keeps the Chronicle up to date, and in the data folder, on a thread of its own. Any thread may
 * call these. */
#pragma once
#include "api/chronicle.h"
#include "member/member.h"

typedef struct Chronicler Chronicler;

/* Blocks. Gives the packed reply to `status`, or NULL. */
typedef GBytes *(*StatusSource)(void *user);

Chronicler *chronicler_start(const Options *options, Member *member, StatusSource ask_status, void *user);
void chronicler_stop(Chronicler *chronicler); /* Stores what was noted, and frees it. */

void chronicler_note(Chronicler *chronicler, json_t *event); /* Takes the event, and never waits. */
GBytes *chronicler_reply(Chronicler *chronicler, const char *filter);
