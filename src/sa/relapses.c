#include "sa/relapses.h"

enum { MAX_RECENT = 1024 };

typedef struct {
    Fault *fault; /* As it is listed while it is away. */
    int64_t seen_ms;
    bool has_ended, has_returned;
} Recent;

static void clear_recent(void *recent)
{
    fault_unref(((Recent *)recent)->fault);
}

void relapses_init(Relapses *relapses)
{
    relapses->recent = g_array_new(FALSE, FALSE, sizeof(Recent));
    g_array_set_clear_func(relapses->recent, clear_recent);
}

void relapses_clear(Relapses *relapses)
{
    g_array_unref(relapses->recent);
}

bool relapses_are_watched(const Relapses *relapses)
{
    return relapses->recent->len > 0;
}

static int find(const GPtrArray *faults, unsigned count, uint32_t id)
{
    for (unsigned i = 0; i < count; i++)
        if (((const Fault *)faults->pdata[i])->id == id)
            return (int)i;
    return -1;
}

/* A fault that is away holds nothing up. */
static Fault *echo_of(const Fault *fault)
{
    Fault *echo = fault_copy(fault);

    echo->holds_up = false;
    return echo;
}

void relapses_follow(Relapses *relapses, int64_t now_ms, FabricReport *report)
{
    GArray *all = relapses->recent;
    unsigned count = report->faults->len;
    g_autofree bool *is_known = g_new0(bool, count + 1);

    for (unsigned i = 0; i < all->len;) {
        Recent *recent = &g_array_index(all, Recent, i);
        int at = find(report->faults, count, recent->fault->id);

        if (at < 0 && now_ms - recent->seen_ms >= RELAPSE_MS) {
            g_array_remove_index(all, i);
            continue;
        }
        if (at >= 0) {
            is_known[at] = true;
            fault_unref(recent->fault);
            recent->fault = echo_of(report->faults->pdata[at]);
            recent->seen_ms = now_ms;
            recent->has_returned = recent->has_ended;
        } else {
            recent->has_ended = true;
            if (recent->has_returned)
                faults_add(report->faults, recent->fault);
        }
        i++;
    }
    for (unsigned i = 0; i < count && all->len < MAX_RECENT; i++)
        if (!is_known[i])
            g_array_append_vals(all, &(Recent){echo_of(report->faults->pdata[i]), .seen_ms = now_ms}, 1);
}
