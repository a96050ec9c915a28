/* sm/mft.h: brings the switches' multicast tables to what is committed. Ports are taken out of trees everywhere before
 * any is added, so that no packet can circle on the way. */
#pragma once
#include "sm/sweep.h"

enum { MFT_MAX_BLOCK_BYTES = MFT_BLOCK_MLIDS * 256 / 8 };

size_t mft_block_bytes(const Node *node);
void mft_planned_block(const Node *node, unsigned block, uint8_t *rows);
/* Call before the plan replaces `block`, so that what the switch holds need not be read. */
void mft_remember(Sm *sm, Node *node, unsigned block);
