/* sm/verify.h: reads every device back for an operator, a few at a time while nothing else is wanted. It writes
 * nothing. What differs is marked, and when all is read a sweep is asked to mend it. For the Sm's owner. */
#pragma once
#include "sm/appraisal.h"
#include "sm/sm.h"

enum { VERIFY_MAX_LISTED = 1000 };

typedef struct {
    PortName place;
    char *what;
} Difference;

typedef struct Verification {
    bool is_done;
    unsigned nodes;
    uint64_t difference_count;
    GArray *differences; /* The first so many. A node that does not answer is one. */
    Appraisal routes;    /* Of what was read. */

    /* While it runs. Only what differs is kept, so a repair that comes in between leaves no mix of two sets of tables.
     */
    GArray *unread, *reading; /* Node GUIDs. */
    GArray *detours, *dead_ports;
} Verification;

Verification *verify_start(Sm *sm); /* A reference, or NULL while another runs. */
void verification_unref(Verification *verification);
