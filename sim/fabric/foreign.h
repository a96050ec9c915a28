/* fabric/foreign.h: another vendor's SM, which takes part in the SMInfo election as OpenSM does and writes no tables.
 */
#pragma once
#include "fabric/fabric.h"

typedef struct FabForeignSm FabForeignSm;
typedef enum { FAB_SM_NOT_ACTIVE, FAB_SM_DISCOVERING, FAB_SM_STANDBY, FAB_SM_MASTER } FabSmState;

/* NULL if the port cannot be opened or has an SM. The Fab frees it, unless it is stopped first. */
FabForeignSm *fab_foreign_sm_start(FabPort *port, uint8_t priority, uint64_t sm_key);
void fab_foreign_sm_stop(FabForeignSm *sm);
FabSmState fab_foreign_sm_state(const FabForeignSm *sm);
