/* cluster/asker.h: a program on a host that sends the SA whatever it likes, many requests at a time. */
#pragma once
#include "cluster/sim.h"
#include "mad/sa_layout.h"

typedef struct Asker Asker;

typedef struct {
    uint8_t method;
    uint16_t attribute;
    uint64_t mask, sm_key;
    const SaLayout *layout; /* With `record`, or NULL for none. */
    const void *record;
} Question;

typedef struct {
    unsigned granted, refused, unanswered;
} Answers;

Asker *asker_new(Sim *sim, unsigned host);
void asker_free(Asker *asker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Asker, asker_free)

void asker_send(Asker *asker, const Question *question); /* It waits only if many are under way. */
Answers asker_await(Asker *asker);                       /* Those since the last call. */
