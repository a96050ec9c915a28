/* sa/refusals.h: the joins that each port has lately been refused, by their cause. The Sa owns it.
 *
 * Nothing here is replicated. A host keeps asking, so a new master soon learns the same. */
#pragma once
#include "model/report.h"
#include "sa/subnet.h"

enum {
    REFUSAL_LIFE_MS = 35000, /* Linux asks again at least every 16 s, and one request may be lost. */
    MAX_PORT_REFUSALS = 16,  /* So a port can crowd out only its own. */
};

/* What came of a join, or of another write that has met a bound. */
typedef struct {
    uint64_t port_guid; /* 0 if it tells nothing: it concerns no group or bound, or another port. */
    Gid mgid;
    bool is_fault; /* It was refused, and not for asking what it has no right to. Only then is the rest set. */
    FaultKind kind;
    uint16_t pkey;         /* Without PKEY_FULL. The port holds it. 0 if it was no join. */
    bool is_broadcast;     /* The group is the policy's, without which IPoIB has no link in that partition. */
    uint8_t mtu, rate;     /* The group's. */
    const char *parameter; /* For FAULT_JOIN_PARAMETERS: the static name of one that differs. */
} JoinOutcome;

typedef struct {
    GHashTable *by_port;
} Refusals;

void refusals_init(Refusals *refusals);
void refusals_clear(Refusals *refusals);

void refusals_note(Refusals *refusals, int64_t now_ms, const JoinOutcome *outcome);
bool refusals_exist(const Refusals *refusals);
/* Forgets those that are old, or whose port has left the fabric or the partition, and reports the others. */
void refusals_review(Refusals *refusals, const Subnet *subnet, int64_t now_ms,
                     void (*found)(const Port *port, const JoinOutcome *outcome, void *user), void *user);
