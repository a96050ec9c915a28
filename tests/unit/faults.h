/* The faults of a report, for tests. */
#pragma once
#include "model/report.h"

static inline const Fault *fault_in(const FabricReport *report, unsigned index)
{
    return report->faults->pdata[index];
}

static inline unsigned count_of_severity(const FabricReport *report, Severity severity)
{
    unsigned count = 0;

    for (unsigned i = 0; i < report->faults->len; i++)
        count += fault_in(report, i)->severity == severity;
    return count;
}
