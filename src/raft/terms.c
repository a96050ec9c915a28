#include "raft/terms.h"

typedef struct {
    raft_index first;
    raft_term term;
} Run;

GArray *terms_new(void)
{
    return g_array_new(false, false, sizeof(Run));
}

static unsigned count_runs_through(const GArray *terms, raft_index index)
{
    unsigned count = terms->len;

    while (count > 0 && g_array_index(terms, Run, count - 1).first > index)
        count--;
    return count;
}

void terms_note(GArray *terms, raft_index index, raft_term term)
{
    g_array_set_size(terms, count_runs_through(terms, index - 1));
    if (terms_find(terms, index) != term)
        g_array_append_val(terms, ((Run){index, term}));
}

raft_term terms_find(const GArray *terms, raft_index index)
{
    unsigned count = count_runs_through(terms, index);

    return count ? g_array_index(terms, Run, count - 1).term : 0;
}
