#include "raft/bulk.h"

#include "base/message.h"

enum { PIECE_BYTES = 128 << 10, WINDOW_BYTES = 8 * PIECE_BYTES, MAX_MESSAGE_BYTES = 1 << 30 };

void bulk_sender_clear(BulkSender *sender)
{
    g_clear_pointer(&sender->message, g_bytes_unref);
}

void bulk_send(BulkSender *sender, GBytes *message)
{
    bulk_sender_clear(sender);
    *sender = (BulkSender){.message = g_bytes_ref(message), .transfer = sender->transfer + 1};
}

GBytes *bulk_next_piece(BulkSender *sender)
{
    Pb__LogMessage message = PB__LOG_MESSAGE__INIT;
    Pb__LogPiece piece = PB__LOG_PIECE__INIT;
    size_t total = 0;
    const uint8_t *data = sender->message ? g_bytes_get_data(sender->message, &total) : NULL;

    if (!data || sender->sent == total || sender->sent - sender->received >= WINDOW_BYTES)
        return NULL;
    piece.transfer = sender->transfer;
    piece.offset = sender->sent;
    piece.total = total;
    piece.data = (ProtobufCBinaryData){MIN(total - sender->sent, PIECE_BYTES), (uint8_t *)data + sender->sent};
    sender->sent += piece.data.len;
    message.body_case = PB__LOG_MESSAGE__BODY_PIECE;
    message.piece = &piece;
    return message_pack(&message.base);
}

bool bulk_take_receipt(BulkSender *sender, const Pb__LogReceipt *receipt)
{
    if (!sender->message || receipt->transfer != sender->transfer || receipt->received <= sender->received ||
        receipt->received > sender->sent)
        return false;
    sender->received = receipt->received;
    if (sender->received == g_bytes_get_size(sender->message))
        bulk_sender_clear(sender);
    return true;
}

void bulk_receiver_clear(BulkReceiver *receiver)
{
    g_clear_pointer(&receiver->data, g_byte_array_unref);
}

GBytes *bulk_take_piece(BulkReceiver *receiver, const Pb__LogPiece *piece, GBytes **whole)
{
    Pb__LogMessage message = PB__LOG_MESSAGE__INIT;
    Pb__LogReceipt receipt = PB__LOG_RECEIPT__INIT;

    if (piece->offset == 0) {
        bulk_receiver_clear(receiver);
        *receiver = (BulkReceiver){g_byte_array_new(), piece->transfer};
    }
    if (!receiver->data || piece->transfer != receiver->transfer || piece->offset != receiver->data->len ||
        piece->total > MAX_MESSAGE_BYTES || piece->offset + piece->data.len > piece->total) {
        bulk_receiver_clear(receiver);
        return NULL;
    }
    g_byte_array_append(receiver->data, piece->data.data, (guint)piece->data.len);
    receipt.transfer = piece->transfer;
    receipt.received = receiver->data->len;
    if (receipt.received == piece->total)
        *whole = g_byte_array_free_to_bytes(g_steal_pointer(&receiver->data));
    message.body_case = PB__LOG_MESSAGE__BODY_RECEIPT;
    message.receipt = &receipt;
    return message_pack(&message.base);
}
