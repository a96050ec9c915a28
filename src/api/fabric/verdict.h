/* api/fabric/verdict.h: whether hosts can talk as the policy allows, judged by the fabric's faults. Pure functions.
 *
 * They read the object of `status`, so that qsmctl can also judge the answer of a 0.2.0 daemon, which gives no verdict.
 * An acknowledgement quiets an alert and mends nothing, so it changes no verdict. */
#pragma once
#include <jansson.h>

typedef enum {
    VERDICT_HEALTHY,
    VERDICT_DEGRADED, /* The gravest fault is a warning. */
    VERDICT_CRITICAL,
    VERDICT_UNKNOWN, /* There is no master, or it has not finished a sweep. */
} Verdict;

Verdict verdict_of(const json_t *status);
const char *verdict_name(Verdict verdict);
char *verdict_sentence(const json_t *status); /* With the number of faults behind it. The caller frees it. */
