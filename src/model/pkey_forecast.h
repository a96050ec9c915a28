/* model/pkey_forecast.h: what a change of policy would do to the ports' keys. A pure function, for any thread. */
#pragma once
#include "model/pkey_grants.h"

typedef struct {
    uint64_t guid;
    const Port *port; /* NULL if the GUID is not on the fabric. */
    /* uint16_t, with PKEY_FULL for a full member. A key whose membership changes is in both. */
    GArray *added, *removed;
    uint16_t new_index0;   /* The key that it newly asks to have at index 0, or 0. */
    unsigned wanted, room; /* How many keys it would be given, and how many it and its switch port can hold. */
    bool overflows;        /* They do not fit, and the change makes that worse: a reason to refuse it. */
} PkeyChange;

/* A PkeyChange for each port that the change touches, by GUID. `member_guids` are the ports of the cluster's members,
 * as uint64_t. Unless options or whole classes of ports change, the fabric's other ports are not looked at. */
GArray *pkey_forecast(const Fabric *fabric, const Policy *before, const Policy *after, const GArray *member_guids);
