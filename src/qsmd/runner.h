/* qsmd/runner.h: gives one strand of a member its turns, on a libuv loop of its own. A strand with no handles
 * on that loop may also take turns on a thread that brings it MADs. */
#pragma once
#include <uv.h>

#include "member/member.h"

typedef struct {
    uv_loop_t loop;
    uv_async_t bell;
    uv_timer_t timer;
    GThread *thread;
    Member *member; /* Set it before the loop runs. */
    Strand strand;
    _Atomic bool is_ending;

    GMutex turn;    /* Held during one, and for the rest. */
    int64_t due_ms; /* When the timer fires. */
    bool is_spawned;
} Runner;

void runner_init(Runner *runner, Strand strand);
void runner_wake(Runner *runner); /* From any thread, until runner_clear(). */
/* From any thread: a turn here and now, or if the strand is busy, runner_wake(). */
void runner_visit(void *runner);
void runner_spawn(Runner *runner, const char *thread_name);
void runner_end(Runner *runner); /* No turn follows. Joins the thread, if it has one. */
/* Runs the loop until every handle on it has closed. */
void runner_clear(Runner *runner);
