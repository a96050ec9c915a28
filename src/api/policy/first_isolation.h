/* api/policy/first_isolation.h: sees the first change that isolates through the steps of db/isolation.h. Private to
 * api/. The editor writes the record. This part, which can see the members, tells it when. */
#pragma once
#include "api/command.h"

#define AWAITS_MEMBERS "awaits_members" /* In the JSON of the refusal. */

/* For a command whose edit has come back with `awaits_members`. It ends in a refusal, or in another edit. */
GBytes *first_isolation_advance(Commands *commands, Command *command);
/* Why that request would be refused now, or NULL. The caller frees it. */
char *first_isolation_refusal(const Commands *commands, const Pb__Request *request);
/* Keeps the record in step with the commands that wait. Call it after they have advanced. */
void first_isolation_run(Commands *commands);
bool first_isolation_take_result(Commands *commands, const EditResult *result); /* False if it is a command's. */
