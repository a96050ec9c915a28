/* raft/bulk.h: one large message to or from a member, in pieces, with few of them under way at a time. Heartbeats
 * and proposals pass between the pieces. No I/O; the shim owns it. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "consensus.pb-c.h"

typedef struct {
    GBytes *message; /* NULL when there is nothing to send. */
    uint64_t transfer, sent, received;
} BulkSender;

typedef struct {
    GByteArray *data;
    uint64_t transfer;
} BulkReceiver;

void bulk_send(BulkSender *sender, GBytes *message);
GBytes *bulk_next_piece(BulkSender *sender);                               /* A LogMessage, or NULL for now. */
bool bulk_take_receipt(BulkSender *sender, const Pb__LogReceipt *receipt); /* True if it shows progress. */
void bulk_sender_clear(BulkSender *sender);

/* Returns the receipt to send, or NULL for a stray piece. Sets `*whole` after the last. The caller frees both. */
GBytes *bulk_take_piece(BulkReceiver *receiver, const Pb__LogPiece *piece, GBytes **whole);
void bulk_receiver_clear(BulkReceiver *receiver);
