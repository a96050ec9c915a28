#include "transport/buffer.h"

#include <string.h>

/* Every host may ask at once, a few times over, after ClientReregister. */
enum { BASE_CAPACITY = 1024, BUFFERS_PER_END_PORT = 4 };

G_STATIC_ASSERT(offsetof(MadBuffer, mad) == offsetof(MadBuffer, header) + sizeof(struct ib_user_mad));

struct MadPool {
    GMutex lock;
    GPtrArray *spare; /* Buffers are made when first needed, and then kept. */
    unsigned capacity, in_use, most_in_use;
    uint64_t exhausted;
};

MadPool *mad_pool_new(void)
{
    MadPool *pool = g_new0(MadPool, 1);

    g_mutex_init(&pool->lock);
    pool->spare = g_ptr_array_new_with_free_func(g_free);
    pool->capacity = BASE_CAPACITY;
    return pool;
}

void mad_pool_free(MadPool *pool)
{
    g_assert(pool->in_use == 0);
    g_ptr_array_unref(pool->spare);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

void mad_pool_fit(MadPool *pool, unsigned end_ports)
{
    g_mutex_lock(&pool->lock);
    pool->capacity = BASE_CAPACITY + BUFFERS_PER_END_PORT * end_ports;
    if (pool->spare->len > pool->capacity)
        g_ptr_array_set_size(pool->spare, (int)pool->capacity);
    g_mutex_unlock(&pool->lock);
}

MadPoolCounters mad_pool_counters(MadPool *pool)
{
    g_mutex_lock(&pool->lock);
    MadPoolCounters counters = {
        .capacity = pool->capacity,
        .in_use = pool->in_use,
        .low_water = pool->capacity - MIN(pool->most_in_use, pool->capacity),
        .exhausted = pool->exhausted,
    };
    g_mutex_unlock(&pool->lock);
    return counters;
}

MadBuffer *mad_pool_take(MadPool *pool)
{
    MadBuffer *buffer = NULL;

    g_mutex_lock(&pool->lock);
    if (pool->in_use < pool->capacity) {
        pool->in_use++;
        pool->most_in_use = MAX(pool->most_in_use, pool->in_use);
        buffer = pool->spare->len ? g_ptr_array_steal_index_fast(pool->spare, pool->spare->len - 1)
                                  : mad_buffer_new(MAD_BYTES);
    } else {
        pool->exhausted++;
    }
    g_mutex_unlock(&pool->lock);
    if (!buffer)
        return NULL;
    memset(buffer, 0, sizeof *buffer + MAD_BYTES);
    buffer->pool = pool;
    buffer->size = MAD_BYTES;
    return buffer;
}

MadBuffer *mad_buffer_new(size_t size)
{
    MadBuffer *buffer = g_malloc0(sizeof *buffer + MAX(size, MAD_BYTES));

    buffer->size = size;
    return buffer;
}

void mad_buffer_release(MadBuffer *buffer)
{
    MadPool *pool = buffer ? buffer->pool : NULL;

    if (!pool) {
        g_free(buffer);
        return;
    }
    g_mutex_lock(&pool->lock);
    pool->in_use--;
    g_ptr_array_add(pool->spare, buffer);
    g_mutex_unlock(&pool->lock);
}

uint16_t mad_buffer_lid(const MadBuffer *buffer)
{
    return be16toh(((const struct ib_user_mad *)buffer->header)->addr.lid);
}

void mad_buffer_set_lid(MadBuffer *buffer, uint16_t lid)
{
    ((struct ib_user_mad *)buffer->header)->addr.lid = htobe16(lid);
}

int mad_buffer_status(const MadBuffer *buffer)
{
    return (int)((const struct ib_user_mad *)buffer->header)->status;
}
