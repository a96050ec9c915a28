/* api/events/command_log.h: the record of who asked for what over the control socket. Any thread. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "api/events/event_log.h"
#include "command/request.h"

/* Logs a request that may change something or reveal a key. `uid` is the kernel's word, and the author only the
 * sender's. Returns its event, or NULL if it needs none. */
json_t *command_log_note(const Pb__Request *request, uid_t uid);
bool audit_is_question(const Pb__Request *request); /* It only shows something, and is not logged. */
