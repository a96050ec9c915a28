#include "qsmd/runner.h"

#include "base/clock.h"

static void on_timer(uv_timer_t *timer);

static void schedule(Runner *runner, int64_t due_ms)
{
    /* An early turn does no harm, so a later deadline leaves the timer as it is. */
    if (due_ms >= runner->due_ms)
        return;
    int64_t wait_ms = due_ms - clock_now_ms();

    if (wait_ms <= 0) { /* A timer of 0 would run again before the loop has polled. */
        runner_wake(runner);
        return;
    }
    runner->due_ms = due_ms;
    uv_update_time(&runner->loop);
    uv_timer_start(&runner->timer, on_timer, (uint64_t)wait_ms, 0);
}

static void take_turn(Runner *runner, bool has_timer_fired)
{
    if (runner->is_ending) {
        uv_stop(&runner->loop);
        return;
    }
    g_mutex_lock(&runner->turn);
    if (has_timer_fired)
        runner->due_ms = NEVER;
    schedule(runner, member_turn(runner->member, runner->thread, clock_now_ms()));
    g_mutex_unlock(&runner->turn);
}

static void on_timer(uv_timer_t *timer)
{
    take_turn(timer->data, true);
}

static void on_bell(uv_async_t *bell)
{
    take_turn(bell->data, false);
}

void runner_visit(void *data)
{
    Runner *runner = data;
    bool is_settled = false;

    if (g_mutex_trylock(&runner->turn)) {
        /* Only the loop's own thread can bring the timer forward. */
        is_settled =
            runner->is_spawned && member_turn(runner->member, runner->thread, clock_now_ms()) >= runner->due_ms;
        g_mutex_unlock(&runner->turn);
    }
    if (!is_settled)
        runner_wake(runner);
}

static void set_spawned(Runner *runner, bool is_spawned)
{
    g_mutex_lock(&runner->turn);
    runner->is_spawned = is_spawned;
    g_mutex_unlock(&runner->turn);
}

void runner_init(Runner *runner, MemberThread thread)
{
    if (uv_loop_init(&runner->loop) || uv_async_init(&runner->loop, &runner->bell, on_bell))
        g_error("cannot create an event loop; raise the limit on open files");
    uv_timer_init(&runner->loop, &runner->timer);
    runner->bell.data = runner->timer.data = runner;
    g_mutex_init(&runner->turn);
    runner->thread = thread;
    runner->due_ms = NEVER;
}

void runner_wake(Runner *runner)
{
    if (!runner->is_ending)
        uv_async_send(&runner->bell);
}

static void *run(void *runner)
{
    uv_run(&((Runner *)runner)->loop, UV_RUN_DEFAULT);
    return NULL;
}

void runner_spawn(Runner *runner, const char *thread_name)
{
    set_spawned(runner, true);
    runner->spawned = g_thread_new(thread_name, run, runner);
}

void runner_end(Runner *runner)
{
    runner->is_ending = true;
    uv_async_send(&runner->bell);
    if (!runner->spawned)
        return;
    g_thread_join(g_steal_pointer(&runner->spawned));
    set_spawned(runner, false); /* This waits for a visitor. */
}

void runner_clear(Runner *runner)
{
    uv_close((uv_handle_t *)&runner->bell, NULL);
    uv_close((uv_handle_t *)&runner->timer, NULL);
    uv_run(&runner->loop, UV_RUN_DEFAULT);
    uv_loop_close(&runner->loop);
    g_mutex_clear(&runner->turn);
}
