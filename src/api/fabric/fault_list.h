/* api/fabric/fault_list.h: all the faults of the fabric, in the order in which they are shown. A list never changes,
 * and any thread may read it. */
#pragma once
#include "model/fault.h"
#include "proto/faults.pb-c.h"
#include "proto/heartbeat.pb-c.h"

typedef struct {
    Pb__FaultList *message;
    GBytes *packed;
    uint64_t digest; /* 0 if it is empty. */
} FaultList;

/* `acknowledgements` is as from db_acknowledgements_get(). */
FaultList *fault_list_new(const GPtrArray *faults, GHashTable *acknowledgements);
FaultList *fault_list_unpack(GBytes *packed);                            /* NULL if the bytes are no list. */
FaultList *fault_list_of_heartbeat(const Pb__Heartbeat__Fabric *fabric); /* The few that a master of 0.2.0 tells. */
FaultList *fault_list_ref(FaultList *list);
void fault_list_unref(FaultList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FaultList, fault_list_unref)

Severity fault_entry_severity(const Pb__FaultList__Entry *entry); /* One that this build does not know is the least. */
