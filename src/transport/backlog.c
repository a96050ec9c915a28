#include "transport/backlog.h"

#include <glib.h>

enum {
    OFTEN_SLOW_TIMEOUTS = 4, /* With the timeout that follows, this is the 1,000 ms that NVIDIA's manager allows. */
    SLOW_PART = 4,           /* A chore is slow if it takes more than this part of the timeout. */
};

typedef struct {
    Chore chore;
    int64_t allowed_ms; /* 0 if it is not slow. */
} Pace;

typedef struct {
    Chore chore;
    uint32_t tid;
    int64_t sent_ms;
    bool is_overtaken; /* A later one was answered: this one is lost, or the firmware does several things at once. */
} Try;

typedef struct {
    uint64_t guid;
    int64_t answered_ms, slow_answered_ms;
    GArray *paces; /* Pace, where it is not what would be assumed. */
    GArray *tries; /* Try: those that are slow or overdue, oldest first. */
} Agent;

struct Backlog {
    int64_t timeout_ms;
    GHashTable *agents; /* By GUID. Only those with a pace or a try. */
    GHashTable *by_tid; /* The agent of each try. */
};

static void agent_free(void *data)
{
    Agent *agent = data;

    g_array_unref(agent->paces);
    g_array_unref(agent->tries);
    g_free(agent);
}

Backlog *backlog_new(unsigned timeout_ms)
{
    Backlog *backlog = g_new(Backlog, 1);

    *backlog = (Backlog){timeout_ms, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, agent_free),
                         g_hash_table_new(NULL, NULL)};
    return backlog;
}

void backlog_free(Backlog *backlog)
{
    g_hash_table_unref(backlog->by_tid);
    g_hash_table_unref(backlog->agents);
    g_free(backlog);
}

static Try *try_at(const Agent *agent, unsigned index)
{
    return &g_array_index(agent->tries, Try, index);
}

static Pace *find_pace(const Agent *agent, const Chore *chore)
{
    for (unsigned i = 0; agent && i < agent->paces->len; i++) {
        Pace *pace = &g_array_index(agent->paces, Pace, i);

        if (pace->chore.attribute == chore->attribute && pace->chore.method == chore->method &&
            pace->chore.is_often_slow == chore->is_often_slow)
            return pace;
    }
    return NULL;
}

static int64_t allowed_ms(const Backlog *backlog, const Agent *agent, const Chore *chore)
{
    const Pace *pace = find_pace(agent, chore);

    if (pace)
        return pace->allowed_ms;
    return chore->is_often_slow ? OFTEN_SLOW_TIMEOUTS * backlog->timeout_ms : 0;
}

static void learn(Backlog *backlog, Agent *agent, const Chore *chore, int64_t taken_ms, int64_t now_ms)
{
    bool is_slow = taken_ms > backlog->timeout_ms / SLOW_PART;
    Pace *old = find_pace(agent, chore), pace = {*chore, is_slow ? taken_ms + taken_ms / 2 : 0};

    if (old)
        g_array_remove_index_fast(agent->paces, (unsigned)(old - (Pace *)(void *)agent->paces->data));
    if (is_slow || chore->is_often_slow)
        g_array_append_val(agent->paces, pace);
    if (is_slow)
        agent->slow_answered_ms = now_ms;
}

/* The low bits of a transaction id count upwards, and wrap. */
static bool is_earlier(uint32_t tid, uint32_t other)
{
    enum { SERIALS = 1 << 24 };

    return (other - tid - 1) % SERIALS < SERIALS / 2;
}

static void remove_try(Backlog *backlog, Agent *agent, unsigned index)
{
    g_hash_table_remove(backlog->by_tid, GUINT_TO_POINTER(try_at(agent, index)->tid));
    g_array_remove_index(agent->tries, index);
}

static void add_try(Backlog *backlog, const Try *try)
{
    Agent *agent = g_hash_table_lookup(backlog->agents, &try->chore.agent);

    if (!agent) {
        agent = g_new(Agent, 1);
        *agent = (Agent){try->chore.agent, INT64_MIN / 2, INT64_MIN / 2, g_array_new(FALSE, FALSE, sizeof(Pace)),
                         g_array_new(FALSE, FALSE, sizeof(Try))};
        g_hash_table_insert(backlog->agents, &agent->guid, agent);
    }
    /* The kernel tells when it gives up on a try, but ibsim may not. */
    while (agent->tries->len && try->sent_ms - try_at(agent, 0)->sent_ms > BACKLOG_TIMEOUTS * backlog->timeout_ms)
        remove_try(backlog, agent, 0);
    unsigned index = agent->tries->len;

    while (index && try_at(agent, index - 1)->sent_ms > try->sent_ms)
        index--;
    g_array_insert_vals(agent->tries, index, try, 1);
    g_hash_table_insert(backlog->by_tid, GUINT_TO_POINTER(try->tid), agent);
}

void backlog_note_send(Backlog *backlog, const Chore *chore, uint32_t tid, int64_t now_ms)
{
    if (chore->agent && allowed_ms(backlog, g_hash_table_lookup(backlog->agents, &chore->agent), chore))
        add_try(backlog, &(Try){*chore, tid, now_ms, false});
}

void backlog_note_overdue(Backlog *backlog, const Chore *chore, uint32_t tid, int64_t sent_ms)
{
    if (chore->agent && !g_hash_table_contains(backlog->by_tid, GUINT_TO_POINTER(tid)))
        add_try(backlog, &(Try){*chore, tid, sent_ms, false});
}

void backlog_forget(Backlog *backlog, uint32_t tid)
{
    Agent *agent = g_hash_table_lookup(backlog->by_tid, GUINT_TO_POINTER(tid));
    unsigned index = 0;

    if (!agent)
        return;
    while (try_at(agent, index)->tid != tid)
        index++;
    remove_try(backlog, agent, index);
    if (!agent->tries->len && !agent->paces->len)
        g_hash_table_remove(backlog->agents, &agent->guid);
}

/* The time that a try spent waiting for those before it is not its own. */
void backlog_note_answer(Backlog *backlog, uint64_t guid, uint32_t tid, int64_t now_ms)
{
    Agent *agent = guid ? g_hash_table_lookup(backlog->agents, &guid)
                        : g_hash_table_lookup(backlog->by_tid, GUINT_TO_POINTER(tid));

    if (!agent)
        return;
    for (unsigned i = 0; i < agent->tries->len; i++) {
        Try *try = try_at(agent, i);
        int64_t begun_ms = try->is_overtaken ? try->sent_ms : MAX(try->sent_ms, agent->answered_ms);

        if (try->tid == tid)
            learn(backlog, agent, &try->chore, now_ms - begun_ms, now_ms);
        try->is_overtaken |= is_earlier(try->tid, tid);
    }
    agent->answered_ms = now_ms;
    backlog_forget(backlog, tid);
}

/* Only the first slow try in the line counts, so a device that has died is not waited for once for each. */
bool backlog_excuses(const Backlog *backlog, uint64_t guid, int64_t now_ms)
{
    const Agent *agent = g_hash_table_lookup(backlog->agents, &guid);

    if (!agent)
        return false;
    int64_t through_ms = agent->slow_answered_ms;

    for (unsigned i = 0; i < agent->tries->len; i++) {
        const Try *try = try_at(agent, i);
        int64_t allowed = allowed_ms(backlog, agent, &try->chore);

        if (!allowed)
            continue;
        through_ms =
            MAX(through_ms, (try->is_overtaken ? try->sent_ms : MAX(try->sent_ms, agent->answered_ms)) + allowed);
        if (!try->is_overtaken)
            break;
    }
    return now_ms < through_ms + backlog->timeout_ms;
}
