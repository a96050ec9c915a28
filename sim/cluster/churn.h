/* cluster/churn.h: days of ordinary change, with no member ever restarted, to show that nothing grows with time. */
#pragma once
#include "cluster/sim.h"

typedef enum { SIZE_HEAP, SIZE_RECORDS, SIZE_DATABASE, SIZE_FOLDER, SIZES } SizeKind;

typedef struct {
    uint64_t least[SIZES], most[SIZES]; /* In bytes, but for the number of records. */
    uint64_t events;
} ChurnPeriod;

typedef struct {
    int64_t period_ms;
    unsigned periods; /* At least five. Those before the middle one are for filling up. */
    int pause_ms;     /* The mean time between events. */
    unsigned lids;    /* That the switches' tables hold. An absent port keeps its LID until they are all used. */
    void (*after_event)(Sim *sim, void *user); /* May be NULL, like the next. */
    void (*after_period)(const ChurnPeriod *period, void *user);
    void *user;
    unsigned slack_percent; /* For periods too short to show how far the sizes wander by chance. */
} ChurnSetup;

/* Starts the members of a new Sim. It fails if a promise is broken or if something goes on growing. */
void churn_run(Sim *sim, const ChurnSetup *setup);

/* Sends a Set or a Delete of a ServiceRecord from that host. True if the SA grants it. */
bool churn_ask_service(Sim *sim, unsigned host, uint8_t method, uint64_t id, uint32_t lease_s);
