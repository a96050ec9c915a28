/* db/m_keys.h: the M_Key of each port GUID, absent ports included. The sweep writes them. */
#pragma once
#include "db/view.h"
#include "model/policy.h"

typedef struct {
    uint64_t key;
    uint64_t previous; /* What the port may still have instead, during a change. Otherwise 0. */
} PortKeys;

PortKeys db_m_keys_of(GBytes *value); /* Zeros for NULL. */
PortKeys db_m_keys_get(const DbView *view, uint64_t port_guid);
void db_m_keys_put(DbBatch *batch, uint64_t port_guid, PortKeys keys);

/* What the keys of `m_key auto` and `sm_key auto` are derived from. It is made once, and never leaves the members. */
typedef struct {
    bool exists;
    uint8_t bytes[32];
} KeySecret;

KeySecret db_key_secret_get(const DbView *view);
bool db_key_secret_create(DbBatch *batch); /* False if the kernel has no random bytes to give. */
uint64_t key_secret_m_key(const KeySecret *secret, uint64_t port_guid); /* Never 0. */
uint64_t key_secret_sm_key(const KeySecret *secret);

enum { DERIVED_LEASE_S = 60 }; /* Unless the policy gives a lease. */

/* The nearest to the policy's options that OpenSM can do, which has one M_Key for all ports. */
FabricOptions db_options_without_auto(const DbView *view, const Policy *policy);
