#include "mad/sm_info.h"

#include <glib.h>
#include <infiniband/mad.h>

enum {
    LEASE_OFFSET = 21,
    LEASE_FORMAT = 1,
    DISMISSAL_FORMAT = 2, /* A build that would not heed it must take its sender for a foreign manager. */
    LEASE_IS_REQUEST = 1,
    LEASE_HAS_FABRIC = 2,
    LEASE_WAS_WRITING = 4,
    LEASE_DISMISSES = 8,
    LEASE_GUESSES_SEAT = 16,
    LEASE_TELLS_RESTORE = 32,
    SIGNATURE_BYTES = 16
};

typedef struct __attribute__((packed)) {
    uint8_t format, sender, flags;
    __be64 ballot;
    __be32 round, earlier_grant_age_ms, revision;
    uint8_t signature[SIGNATURE_BYTES];
    __be32 since; /* Signed only if it is not 0, so that a founder's lease message suits builds that do not know the
                     field. */
} WireMessage;

G_STATIC_ASSERT(LEASE_OFFSET + sizeof(WireMessage) <= sizeof(SmpData));

SmInfo sm_info_decode(const SmpData *data)
{
    void *bytes = (void *)data->bytes;

    return (SmInfo){.guid = mad_get_field64(bytes, 0, IB_SMINFO_GUID_F),
                    .key = mad_get_field64(bytes, 0, IB_SMINFO_KEY_F),
                    .activity = mad_get_field(bytes, 0, IB_SMINFO_ACT_F),
                    .priority = (uint8_t)mad_get_field(bytes, 0, IB_SMINFO_PRIO_F),
                    .state = (SmState)mad_get_field(bytes, 0, IB_SMINFO_STATE_F)};
}

SmpData sm_info_encode(const SmInfo *info)
{
    SmpData data = {0};

    mad_set_field64(data.bytes, 0, IB_SMINFO_GUID_F, info->guid);
    mad_set_field64(data.bytes, 0, IB_SMINFO_KEY_F, info->key);
    mad_set_field(data.bytes, 0, IB_SMINFO_ACT_F, info->activity);
    mad_set_field(data.bytes, 0, IB_SMINFO_PRIO_F, info->priority);
    mad_set_field(data.bytes, 0, IB_SMINFO_STATE_F, info->state);
    return data;
}

bool sm_info_outranks(const SmInfo *a, const SmInfo *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->guid < b->guid;
}

const char *sm_state_name(SmState state)
{
    static const char *const names[] = {"NOT-ACTIVE", "DISCOVERING", "STANDBY", "MASTER"};

    return state < G_N_ELEMENTS(names) ? names[state] : "UNKNOWN";
}

/* Covers the sender's SMInfo too, so that a lease message cannot be moved into another's. */
static void sign(const SmpData *data, const uint8_t *key, uint8_t signature[SIGNATURE_BYTES])
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, SIGNING_KEY_BYTES);
    const WireMessage *wire = (const WireMessage *)(data->bytes + LEASE_OFFSET);
    uint8_t digest[32];
    gsize size = sizeof digest;

    g_hmac_update(hmac, data->bytes, LEASE_OFFSET + offsetof(WireMessage, signature));
    if (wire->since)
        g_hmac_update(hmac, (const uint8_t *)wire + offsetof(WireMessage, since), sizeof wire->since);
    g_hmac_get_digest(hmac, digest, &size);
    memcpy(signature, digest, SIGNATURE_BYTES);
}

void sm_info_add_lease_message(SmpData *data, const LeaseMessage *message, const uint8_t key[SIGNING_KEY_BYTES])
{
    WireMessage *wire = (WireMessage *)(data->bytes + LEASE_OFFSET);

    *wire = (WireMessage){
        .format = message->dismisses ? DISMISSAL_FORMAT : LEASE_FORMAT,
        .sender = message->sender,
        .flags =
            (uint8_t)(message->is_request * LEASE_IS_REQUEST | message->has_fabric * LEASE_HAS_FABRIC |
                      message->was_writing * LEASE_WAS_WRITING | message->dismisses * LEASE_DISMISSES |
                      message->guesses_seat * LEASE_GUESSES_SEAT | (message->restored_s != 0) * LEASE_TELLS_RESTORE),
        .since = htobe32(message->since),
        .ballot = htobe64(message->ballot),
        .revision = htobe32(message->revision),
        .round = htobe32(message->round),
        .earlier_grant_age_ms = htobe32(message->restored_s ? message->restored_s : message->earlier_grant_age_ms)};
    sign(data, key, wire->signature);
}

static bool has_message(const SmpData *data)
{
    const WireMessage *wire = (const WireMessage *)(data->bytes + LEASE_OFFSET);

    return wire->format == LEASE_FORMAT || wire->format == DISMISSAL_FORMAT;
}

bool sm_info_read_lease_message(const SmpData *data, const uint8_t key[SIGNING_KEY_BYTES], LeaseMessage *message)
{
    const WireMessage *wire = (const WireMessage *)(data->bytes + LEASE_OFFSET);
    uint8_t signature[SIGNATURE_BYTES];
    unsigned difference = 0;

    if (!has_message(data))
        return false;
    sign(data, key, signature);
    for (unsigned i = 0; i < SIGNATURE_BYTES; i++) /* In constant time. */
        difference |= signature[i] ^ wire->signature[i];
    bool tells_restore = wire->flags & LEASE_TELLS_RESTORE;

    *message = (LeaseMessage){.ballot = be64toh(wire->ballot),
                              .revision = be32toh(wire->revision),
                              .round = be32toh(wire->round),
                              .earlier_grant_age_ms = tells_restore ? 0 : be32toh(wire->earlier_grant_age_ms),
                              .restored_s = tells_restore ? be32toh(wire->earlier_grant_age_ms) : 0,
                              .sender = wire->sender,
                              .since = be32toh(wire->since),
                              .dismisses = wire->flags & LEASE_DISMISSES,
                              .guesses_seat = wire->flags & LEASE_GUESSES_SEAT,
                              .is_request = wire->flags & LEASE_IS_REQUEST,
                              .has_fabric = wire->flags & LEASE_HAS_FABRIC,
                              .was_writing = wire->flags & LEASE_WAS_WRITING};
    return difference == 0;
}
