/* qsmd/restart.h: qsmd executing the program on disk in its own place. The main thread calls these.
 *
 * The two programs may be different builds, so what passes between them is fixed: a variable that asks for the check,
 * the line that answers it, and a variable that holds a pb.Restart. */
#pragma once
#include <uv.h>

#include "config/options.h"
#include "proto/restart.pb-c.h"
#include "transport/umad_port.h"

/* Call once, before any thread starts. NULL on an ordinary start. The result lasts as long as the process. */
const Pb__Restart *restart_take_handed_over(void);
bool restart_has_new_program(void); /* Another file has taken the running one's place. Any thread. */

/* In the old program, whose open port is `port`, or NULL. `done` is called on the loop, with the refusal, or "". */
typedef void (*RestartChecked)(void *user, const char *refusal);
void restart_check(uv_loop_t *loop, const Options *options, const UmadPort *port, unsigned format, RestartChecked done,
                   void *user);
/* Only the descriptors in `handed_over` survive. It returns only if it fails. */
void restart_execute(const Options *options, Pb__Restart handed_over, GError **error);

/* In the new program, run for the check. It changes nothing. */
bool restart_is_check(void);
bool restart_answer_check(const Options *options, GError **error);
