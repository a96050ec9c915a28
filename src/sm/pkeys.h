/* sm/pkeys.h: P_Key tables: of end ports, and of the switch ports that face them. */
#pragma once
#include "sm/sweep.h"

unsigned pkey_capacity(const Port *port); /* 0 for a port whose table is not managed. */
unsigned pkey_blocks(const Port *port);
void ask_pkey_block(Sm *sm, Port *port, unsigned block);
/* Whether the answer to ask_pkey_block() shows what is planned. */
bool pkey_block_is_as_planned(const Port *port, const Smp *request, const SmpData *answer);

void pkeys_plan(Sm *sm);
