/* qsmd/runner.h: gives one thread of a member its turns, on a libuv loop of its own. If that loop has no other
 * handles, a receiver that brings MADs may take the turn in the thread's place. */
#pragma once
#include <uv.h>

#include "member/member.h"

typedef struct {
    uv_loop_t loop;
    uv_async_t bell;
    uv_timer_t timer;
    GThread *spawned;
    Member *member; /* Set it before the loop runs. */
    MemberThread thread;
    _Atomic bool is_ending;

    GMutex turn;    /* Held during one, and for the rest. */
    int64_t due_ms; /* When the timer fires. */
    bool is_spawned;
} Runner;

void runner_init(Runner *runner, MemberThread thread);
void runner_wake(Runner *runner); /* From any thread, until runner_clear(). */
/* From any thread: a turn here and now, or if the thread is busy, runner_wake(). */
void runner_visit(void *runner);
void runner_spawn(Runner *runner, const char *thread_name);
void runner_end(Runner *runner); /* No turn follows. Joins the thread, if it has one. */
/* Runs the loop until every handle on it has closed. */
void runner_clear(Runner *runner);
