/* sm/pkeys.h: P_Key tables: of end ports, and of the switch ports that face them. */
#pragma once
#include "sm/sweep.h"

/* pkeys.c */
unsigned pkey_blocks(const Sm *sm, const Port *port);       /* 0 for a port whose table is not managed. */
uint16_t *pkeys_as_planned(const Sm *sm, const Port *port); /* All its blocks. The caller frees them. */
void ask_pkey_block(Sm *sm, Port *port, unsigned block);
/* Whether the answer to ask_pkey_block() shows what is planned. */
bool pkey_block_is_as_planned(const Sm *sm, const Port *port, const Smp *request, const SmpData *answer);

/* pkey_plan.c. Both list the nodes that have a table to write in `pkey_nodes`. */
void pkeys_plan_tenants(Sm *sm); /* Only the ports whose partitions have changed. */
void pkeys_plan_sweep(Sm *sm);   /* Those, and what the survey found changed. */
void pkeys_forget_work(Sm *sm);
