/* Tells ThreadSanitizer of the order that GLib's locks, queues and counted references give. GLib builds them from
 * futexes and atomic operations in code that the sanitizer does not see. cmake/Races.cmake has the linker send each
 * call that is named in a WRAP here. */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

/* NOLINTBEGIN(*reserved-identifier,cert-dcl*,bugprone-macro-parentheses): the linker chooses the names. */
#define WRAP(Result, name, ...)                                                                                        \
    Result __real_##name(__VA_ARGS__);                                                                                 \
    Result __wrap_##name(__VA_ARGS__)

void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

/* The sanitizer does see GLib's own calls to malloc and free. These are under a lock of GLib's own. */
#define UNSEEN(statement)                                                                                              \
    do {                                                                                                               \
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);                                                                 \
        statement;                                                                                                     \
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);                                                                   \
    } while (0)

WRAP(void, g_mutex_lock, GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(gboolean, g_mutex_trylock, GMutex *mutex)
{
    gboolean is_held = __real_g_mutex_trylock(mutex);

    if (is_held)
        __tsan_acquire(mutex);
    return is_held;
}

WRAP(void, g_cond_wait, GCond *condition, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(gboolean, g_cond_wait_until, GCond *condition, GMutex *mutex, gint64 end_time)
{
    __tsan_release(mutex);
    gboolean was_signalled = __real_g_cond_wait_until(condition, mutex, end_time);

    __tsan_acquire(mutex);
    return was_signalled;
}

/* Only the item orders its sender and its receiver. The queue would order all senders, and hide their races. */
WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item)
{
    __tsan_release(item);
    UNSEEN(__real_g_async_queue_push(queue, item));
}

static void *received(void *item)
{
    if (item)
        __tsan_acquire(item);
    return item;
}

WRAP(void *, g_async_queue_pop, GAsyncQueue *queue)
{
    void *item = NULL;

    UNSEEN(item = __real_g_async_queue_pop(queue));
    return received(item);
}

WRAP(void *, g_async_queue_try_pop, GAsyncQueue *queue)
{
    void *item = NULL;

    UNSEEN(item = __real_g_async_queue_try_pop(queue));
    return received(item);
}

WRAP(void *, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 timeout_us)
{
    void *item = NULL;

    UNSEEN(item = __real_g_async_queue_timeout_pop(queue, timeout_us));
    return received(item);
}

typedef struct {
    GFunc work;
    void *user;
} Worker;

static void work_in_order(void *item, void *user)
{
    const Worker *worker = received(user);

    worker->work(received(item), worker->user);
    __tsan_release(user);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc work, void *user, int threads, gboolean is_exclusive, GError **error)
{
    Worker *worker = g_memdup2(&(Worker){work, user}, sizeof *worker);
    GThreadPool *pool = NULL;

    __tsan_release(worker);
    UNSEEN(pool = __real_g_thread_pool_new(work_in_order, worker, threads, is_exclusive, error));
    return pool;
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *pool, void *item, GError **error)
{
    gboolean is_taken = FALSE;

    __tsan_release(item);
    UNSEEN(is_taken = __real_g_thread_pool_push(pool, item, error));
    return is_taken;
}

/* The Worker is not freed, since a pool that is not waited for may still use it. */
WRAP(void, g_thread_pool_free, GThreadPool *pool, gboolean is_immediate, gboolean waits)
{
    void *worker = NULL;

    UNSEEN(worker = pool->user_data);
    UNSEEN(__real_g_thread_pool_free(pool, is_immediate, waits));
    if (waits)
        __tsan_acquire(worker);
}

WRAP(gboolean, g_atomic_ref_count_dec, gatomicrefcount *count)
{
    __tsan_release(count);
    gboolean was_last = __real_g_atomic_ref_count_dec(count);

    if (was_last)
        __tsan_acquire(count);
    return was_last;
}

WRAP(gboolean, g_atomic_ref_count_compare, gatomicrefcount *count, int value)
{
    gboolean is_equal = __real_g_atomic_ref_count_compare(count, value);

    if (is_equal)
        __tsan_acquire(count);
    return is_equal;
}

/* These free the object before they return, so every holder must follow those before it. The lock, which the
 * sanitizer does not see, keeps them in that order. */
static GMutex letting_go;
static _Thread_local unsigned depth;

static void begin_to_let_go(void *object)
{
    if (depth++ == 0)
        __real_g_mutex_lock(&letting_go);
    if (received(object))
        __tsan_release(object);
}

static void finish_letting_go(void)
{
    if (--depth == 0)
        __real_g_mutex_unlock(&letting_go);
}

WRAP(void, g_bytes_unref, GBytes *bytes)
{
    begin_to_let_go(bytes);
    __real_g_bytes_unref(bytes);
    finish_letting_go();
}

WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear)
{
    begin_to_let_go(box);
    __real_g_atomic_rc_box_release_full(box, clear);
    finish_letting_go();
}
/* NOLINTEND(*reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */
