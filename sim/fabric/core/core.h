/* fabric/core/core.h: what every part of the model stands on: time, chance, the counters, and a place for its state. */
#pragma once
#include "fabric/client.h"
#include "fabric/inspect.h"

#define CONTAINER_OF(pointer, Type, member) ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))

Fab *fab_new_empty(uint32_t seed);

/* They are freed in this order, so each may use the later ones until then. */
typedef enum {
    FAB_PART_FOREIGN_SMS,
    FAB_PART_HOSTS,
    FAB_PART_KERNELS,
    FAB_PART_LIDS,
    FAB_PART_OVERHEARING,
    FAB_PART_NOISE,
    FAB_PART_NODES,
    FAB_PART_PROCESSES,
    FAB_PARTS
} FabPart;

/* The state of one part, whose type only that part knows. It starts as zeros. `clear` may be NULL. */
void *fab_part(const Fab *fab, FabPart part, size_t size, GDestroyNotify clear);

typedef struct FabTimer FabTimer;
struct FabTimer {
    int64_t at_us;
    uint64_t order; /* Breaks ties. 0 while it is stopped. */
    void (*fire)(FabTimer *timer);
    bool is_packet; /* The queue owns it. */
};

void fab_timer_start(Fab *fab, FabTimer *timer, int64_t delay_us, void (*fire)(FabTimer *timer));
void fab_timer_stop(Fab *fab, FabTimer *timer);

GRand *fab_random(const Fab *fab);
FabCounters *fab_tally(Fab *fab); /* What fab_counters() gives. */
void fab_note_change(Fab *fab);   /* For fab_change_count(). */
const FabObserver *fab_observer(const Fab *fab);
