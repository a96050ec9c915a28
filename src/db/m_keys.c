#include "db/m_keys.h"

#include <sys/random.h>

#include "base/message.h"
#include "proto/fabric.pb-c.h"

PortKeys db_m_keys_of(GBytes *value)
{
    scoped_message Pb__MKey *record = value ? message_unpack(&pb__mkey__descriptor, value) : NULL;

    return record ? (PortKeys){record->key, record->previous} : (PortKeys){0};
}

PortKeys db_m_keys_get(const DbView *view, uint64_t port_guid)
{
    return db_m_keys_of(db_get(view, DB_KEY(DB_M_KEY, port_guid)));
}

void db_m_keys_put(DbBatch *batch, uint64_t port_guid, PortKeys keys)
{
    Pb__MKey record = PB__MKEY__INIT;

    record.key = keys.key;
    record.previous = keys.previous;
    if (keys.key || keys.previous)
        db_put_message(batch, DB_KEY(DB_M_KEY, port_guid), &record.base);
    else
        db_delete(batch, DB_KEY(DB_M_KEY, port_guid));
}

KeySecret db_key_secret_get(const DbView *view)
{
    GBytes *value = db_get(view, DB_KEY(DB_KEY_SECRET, 0));
    KeySecret secret = {.exists = value && g_bytes_get_size(value) == sizeof secret.bytes};

    if (secret.exists)
        memcpy(secret.bytes, g_bytes_get_data(value, NULL), sizeof secret.bytes);
    return secret;
}

bool db_key_secret_create(DbBatch *batch)
{
    KeySecret secret;

    if (getrandom(secret.bytes, sizeof secret.bytes, GRND_NONBLOCK) != sizeof secret.bytes)
        return false;
    db_put(batch, DB_KEY(DB_KEY_SECRET, 0), secret.bytes, sizeof secret.bytes);
    return true;
}

/* A host learns its own port's key, which must tell it nothing of another's. */
uint64_t key_secret_m_key(const KeySecret *secret, uint64_t port_guid)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, secret->bytes, sizeof secret->bytes);
    uint64_t message = GUINT64_TO_BE(port_guid), digest[4];
    gsize size = sizeof digest;

    g_hmac_update(hmac, (const uint8_t *)&message, sizeof message);
    g_hmac_get_digest(hmac, (uint8_t *)digest, &size);
    return MAX(GUINT64_FROM_BE(digest[0]), 2);
}

uint64_t key_secret_sm_key(const KeySecret *secret)
{
    return key_secret_m_key(secret, 0); /* No port has that GUID. */
}

FabricOptions db_options_without_auto(const DbView *view, const Policy *policy)
{
    FabricOptions options = policy->options;
    KeySecret secret = db_key_secret_get(view);

    if (options.is_m_key_auto && secret.exists && partitions_isolate(policy->partitions)) {
        options.m_key = key_secret_m_key(&secret, UINT64_MAX); /* No port has that GUID either. */
        options.m_key_protection_level = 1;
        options.m_key_lease_period = options.m_key_lease_period ? options.m_key_lease_period : DERIVED_LEASE_S;
        options.sm_key = options.is_sm_key_auto ? key_secret_sm_key(&secret) : options.sm_key;
    }
    options.is_m_key_auto = options.is_sm_key_auto = false;
    return options;
}
