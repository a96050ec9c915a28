#include "sa/relapses.h"

enum { MAX_RECENT = 1024 };

typedef struct {
    FaultMark mark;
    char *sentence;
    int64_t seen_ms;
    bool has_ended, has_returned;
} Recent;

static void clear_recent(void *recent)
{
    g_free(((Recent *)recent)->sentence);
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

static int find(const GArray *marks, unsigned count, uint32_t id)
{
    for (unsigned i = 0; i < count; i++)
        if (g_array_index(marks, FaultMark, i).id == id)
            return (int)i;
    return -1;
}

void relapses_follow(Relapses *relapses, int64_t now_ms, FabricReport *report)
{
    GArray *all = relapses->recent;
    unsigned count = report->marks->len;
    g_autofree bool *is_known = g_new0(bool, count + 1);

    for (unsigned i = 0; i < all->len;) {
        Recent *recent = &g_array_index(all, Recent, i);
        int at = find(report->marks, count, recent->mark.id);

        if (at < 0 && now_ms - recent->seen_ms >= RELAPSE_MS) {
            g_array_remove_index(all, i);
            continue;
        }
        if (at >= 0) {
            is_known[at] = true;
            g_free(recent->sentence);
            recent->sentence = g_strdup(report->faults->pdata[at]);
            recent->seen_ms = now_ms;
            recent->has_returned = recent->has_ended;
        } else {
            recent->has_ended = true;
            recent->mark.holds_up = false;
            if (recent->has_returned)
                fabric_report_add_marked(report, recent->mark, recent->sentence);
        }
        i++;
    }
    for (unsigned i = 0; i < count && all->len < MAX_RECENT; i++) {
        Recent recent = {g_array_index(report->marks, FaultMark, i), .seen_ms = now_ms};

        if (!is_known[i]) {
            recent.sentence = g_strdup(report->faults->pdata[i]);
            g_array_append_val(all, recent);
        }
    }
}
