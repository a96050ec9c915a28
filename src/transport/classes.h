/* transport/classes.h: the MAD classes that a port is opened for. Each has its own descriptor and receive threads,
 * since a write holds its descriptor's lock while the kernel copies a table. No state; for any thread. */
#pragma once
#include <stdint.h>

enum { MAD_MAX_CLASSES = 8 };

typedef struct {
    uint8_t mgmt_class; /* UMAD_CLASS_SUBN_LID_ROUTED stands for both classes of SMP. */
    uint8_t version, rmpp_version;
    uint32_t methods; /* A bit for each method of the requests that it takes. 0 if it only sends requests. */
    const char *thread_name;
    int longest_absence_ms; /* The descriptor may go unread for this long while its reader serves a queue. */
} MadClass;

const MadClass *mad_class_at(unsigned index); /* NULL past the last. */
