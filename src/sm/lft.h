/* sm/lft.h: brings the switches' unicast tables to what is committed, without a credit loop on the way. */
#pragma once
#include "sm/sweep.h"

SmpData lft_planned_block(const Switch *sw, unsigned block);
/* Call before the plan replaces `block`, so that what the switch holds need not be read.
 * The caller stores the held blocks. */
void lft_remember(Sm *sm, Node *node, unsigned block);
bool lft_holds_entry(Node *node, uint16_t lid); /* As planned, and in effect. */
/* For steps. The block must be one that no packet depends on. */
void lft_write_block(Sm *sm, Node *node, unsigned block);
void lft_take_answer(Sm *sm, Port *port, const Smp *request, const SmpData *answer);
void lft_forget_waves(Sm *sm);
/* Of a dark switch: every block has been written, at least as far as the waves allow. */
bool lft_is_written(const Sm *sm, Node *node);
