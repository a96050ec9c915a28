/* db/subscriptions.h: subscriptions to notices, to and from their records. The SA writes them. */
#pragma once
#include "db/view.h"
#include "mad/sa_notices.h"

typedef struct {
    uint64_t port_guid;
    uint16_t number; /* Among that port's. */
    InformInfo info; /* With the QP that subscribed. */
    bool is_trusted;
    /* The rest of the address that subscribed. */
    uint8_t sl, lid_offset;
    bool has_grh;
} Subscription;

bool db_subscription_of(const DbKey *key, GBytes *value, Subscription *subscription); /* `value` may be NULL. */
GBytes *db_subscription_pack(const Subscription *subscription);
