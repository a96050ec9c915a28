#include "sa/backlog.h"

static unsigned hash_transaction(const void *key)
{
    const Pending *pending = key;

    return g_int64_hash(&pending->request.tid) * 40503 + g_int64_hash(&pending->requester);
}

static gboolean is_same_transaction(const void *left, const void *right)
{
    const Pending *a = left, *b = right;

    return a->request.tid == b->request.tid && a->requester == b->requester && a->kind == b->kind &&
           a->request.method == b->request.method && a->subject == b->subject;
}

static uint64_t subject_of(const Query *query)
{
    return sa_hash(query->kind->layout, query->kind->subject, &query->request->data);
}

void backlog_init(Backlog *backlog)
{
    *backlog =
        (Backlog){.transactions = g_hash_table_new(hash_transaction, is_same_transaction), .subjects = tally_new()};
}

void backlog_clear(Backlog *backlog)
{
    backlog_drop_all(backlog);
    g_hash_table_unref(backlog->transactions);
    g_hash_table_unref(backlog->subjects);
}

bool backlog_has_subject(Backlog *backlog, const Query *query)
{
    return tally_size(backlog->subjects, subject_of(query));
}

bool backlog_add(Backlog *backlog, const Query *query, const MadBuffer *origin)
{
    Pending arrived = {.request = *query->request,
                       .kind = query->kind,
                       .requester = query->requester->guid,
                       .subject = subject_of(query),
                       .is_trusted = query->is_trusted};

    if (g_hash_table_size(backlog->transactions) >= SA_MAX_BACKLOG ||
        g_hash_table_contains(backlog->transactions, &arrived))
        return false;
    Pending *pending = g_memdup2(&arrived, sizeof arrived);

    pending->origin = mad_buffer_new(0);
    memcpy(pending->origin->header, origin->header, sizeof origin->header);
    g_hash_table_add(backlog->transactions, pending);
    tally_add(backlog->subjects, pending->subject, (Gid){0}, 1);
    g_queue_push_tail(&backlog->waiting, pending);
    return true;
}

void backlog_release(Backlog *backlog, Pending *pending)
{
    g_hash_table_remove(backlog->transactions, pending);
    tally_add(backlog->subjects, pending->subject, (Gid){0}, -1);
    mad_buffer_release(pending->origin);
    g_free(pending);
}

unsigned backlog_drop_all(Backlog *backlog)
{
    unsigned count = backlog->waiting.length + backlog->applied.length;

    while (backlog->waiting.length)
        backlog_release(backlog, g_queue_pop_head(&backlog->waiting));
    while (backlog->applied.length)
        backlog_release(backlog, g_queue_pop_head(&backlog->applied));
    return count;
}
