/* fabric/foreign.h: another vendor's SM, which takes part in the SMInfo election as OpenSM does. */
#pragma once
#include "fabric/fabric.h"

#define FAB_FOREIGN_SM "foreign SM" /* The name of its process. */

typedef struct FabForeignSm FabForeignSm;
typedef enum { FAB_SM_NOT_ACTIVE, FAB_SM_DISCOVERING, FAB_SM_STANDBY, FAB_SM_MASTER } FabSmState;

/* NULL if the port cannot be opened or has an SM. The Fab frees it, unless it is stopped first. */
FabForeignSm *fab_foreign_sm_start(FabPort *port, uint8_t priority, uint64_t sm_key);
/* Otherwise it writes nothing. As a master that sees no other, it then gives each Active host the full default key
 * alone and its own LID as the SM's, at each poll and with no M_Key. */
void fab_foreign_sm_let_write(FabForeignSm *sm);
void fab_foreign_sm_pad(FabForeignSm *sm, const uint8_t data[64]); /* Its SMInfo takes the unused bytes from this. */
void fab_foreign_sm_stop(FabForeignSm *sm);
FabSmState fab_foreign_sm_state(const FabForeignSm *sm);
