#include "raft/lineage.h"

#include <string.h>

bool lineage_is_same(const Lineage *a, const Lineage *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

unsigned lineage_count_founders(const Lineage *lineage)
{
    unsigned count = 0;

    while (count < CLUSTER_MAX_MEMBERS && lineage->founders[count])
        count++;
    return count;
}

/* Two recoveries from one generation are rivals: neither succeeds the other, however they go on. */
bool lineage_succeeds(const Lineage *later, const Lineage *earlier)
{
    if (memcmp(later->founders, earlier->founders, sizeof later->founders) != 0 ||
        later->generation <= earlier->generation)
        return false;
    uint64_t steps = later->generation - earlier->generation;
    return steps >= LINEAGE_TAGS ? earlier->generation == 0 : later->tags[steps] == earlier->tags[0];
}

void lineage_advance(Lineage *lineage, uint64_t random)
{
    memmove(lineage->tags + 1, lineage->tags, sizeof lineage->tags - sizeof *lineage->tags);
    lineage->tags[0] = random;
    lineage->generation++;
}

Pb__LogRecoveries lineage_pack_recoveries(Lineage *lineage)
{
    Pb__LogRecoveries recoveries = PB__LOG_RECOVERIES__INIT;

    recoveries.generation = lineage->generation;
    recoveries.tags = lineage->tags;
    recoveries.n_tags = MIN(lineage->generation, LINEAGE_TAGS);
    return recoveries;
}

void lineage_unpack_recoveries(Lineage *lineage, const Pb__LogRecoveries *recoveries)
{
    lineage->generation = recoveries ? recoveries->generation : 0;
    for (size_t i = 0; i < LINEAGE_TAGS; i++)
        lineage->tags[i] = recoveries && i < recoveries->n_tags ? recoveries->tags[i] : 0;
}
