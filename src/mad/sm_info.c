#include "mad/sm_info.h"

#include <glib.h>
#include <infiniband/mad.h>

enum {
    NOTE_OFFSET = 21,
    NOTE_FORMAT = 1,
    DISMISSAL_FORMAT = 2, /* A build that would not heed it must take its sender for a foreign manager. */
    NOTE_IS_ASK = 1,
    NOTE_HAS_FABRIC = 2,
    NOTE_WAS_WRITING = 4,
    NOTE_DISMISSES = 8,
    NOTE_GUESSES_SEAT = 16,
    NOTE_TELLS_RESTORE = 32,
    SIGNATURE_BYTES = 16
};

typedef struct __attribute__((packed)) {
    uint8_t format, sender, flags;
    __be64 term;
    __be32 round, earlier_grant_age_ms, revision;
    uint8_t signature[SIGNATURE_BYTES];
    __be32 since; /* Signed only if it is not 0, so that a founder's note suits builds that do not know the field. */
} WireNote;

G_STATIC_ASSERT(NOTE_OFFSET + sizeof(WireNote) <= sizeof(SmpData));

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

/* Covers the sender's SMInfo too, so that a note cannot be moved into another's. */
static void sign(const SmpData *data, const uint8_t *key, uint8_t signature[SIGNATURE_BYTES])
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, NOTE_KEY_BYTES);
    const WireNote *wire = (const WireNote *)(data->bytes + NOTE_OFFSET);
    uint8_t digest[32];
    gsize size = sizeof digest;

    g_hmac_update(hmac, data->bytes, NOTE_OFFSET + offsetof(WireNote, signature));
    if (wire->since)
        g_hmac_update(hmac, (const uint8_t *)wire + offsetof(WireNote, since), sizeof wire->since);
    g_hmac_get_digest(hmac, digest, &size);
    memcpy(signature, digest, SIGNATURE_BYTES);
}

void sm_info_add_note(SmpData *data, const Note *note, const uint8_t key[NOTE_KEY_BYTES])
{
    WireNote *wire = (WireNote *)(data->bytes + NOTE_OFFSET);

    *wire = (WireNote){
        .format = note->dismisses ? DISMISSAL_FORMAT : NOTE_FORMAT,
        .sender = note->sender,
        .flags = (uint8_t)(note->is_ask * NOTE_IS_ASK | note->has_fabric * NOTE_HAS_FABRIC |
                           note->was_writing * NOTE_WAS_WRITING | note->dismisses * NOTE_DISMISSES |
                           note->guesses_seat * NOTE_GUESSES_SEAT | (note->restored_s != 0) * NOTE_TELLS_RESTORE),
        .since = htobe32(note->since),
        .term = htobe64(note->term),
        .revision = htobe32(note->revision),
        .round = htobe32(note->round),
        .earlier_grant_age_ms = htobe32(note->restored_s ? note->restored_s : note->earlier_grant_age_ms)};
    sign(data, key, wire->signature);
}

static bool has_note(const SmpData *data)
{
    const WireNote *wire = (const WireNote *)(data->bytes + NOTE_OFFSET);

    return wire->format == NOTE_FORMAT || wire->format == DISMISSAL_FORMAT;
}

bool sm_info_read_note(const SmpData *data, const uint8_t key[NOTE_KEY_BYTES], Note *note)
{
    const WireNote *wire = (const WireNote *)(data->bytes + NOTE_OFFSET);
    uint8_t signature[SIGNATURE_BYTES];
    unsigned difference = 0;

    if (!has_note(data))
        return false;
    sign(data, key, signature);
    for (unsigned i = 0; i < SIGNATURE_BYTES; i++) /* In constant time. */
        difference |= signature[i] ^ wire->signature[i];
    bool tells_restore = wire->flags & NOTE_TELLS_RESTORE;

    *note = (Note){.term = be64toh(wire->term),
                   .revision = be32toh(wire->revision),
                   .round = be32toh(wire->round),
                   .earlier_grant_age_ms = tells_restore ? 0 : be32toh(wire->earlier_grant_age_ms),
                   .restored_s = tells_restore ? be32toh(wire->earlier_grant_age_ms) : 0,
                   .sender = wire->sender,
                   .since = be32toh(wire->since),
                   .dismisses = wire->flags & NOTE_DISMISSES,
                   .guesses_seat = wire->flags & NOTE_GUESSES_SEAT,
                   .is_ask = wire->flags & NOTE_IS_ASK,
                   .has_fabric = wire->flags & NOTE_HAS_FABRIC,
                   .was_writing = wire->flags & NOTE_WAS_WRITING};
    return difference == 0;
}
