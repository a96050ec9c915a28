/* sa/accounts.h: how many records of one sort are charged to each port, and whether a port may have one more. The
 * Ledger owns it. */
#pragma once
#include <glib.h>
#include <stdint.h>

#include "model/fabric.h"

typedef struct {
    unsigned sure;     /* Each port can get so many, whatever the others hold. */
    unsigned per_port; /* None gets more. */
    unsigned in_all;
} Bounds;

typedef struct {
    Bounds bounds;
    GHashTable *by_port;
    unsigned total;
    unsigned sure_total; /* Those that are among their port's first `bounds.sure`. */
} Accounts;

typedef enum { ROOM_FREE, ROOM_NONE_FOR_PORT, ROOM_NONE_IN_ALL } Room;

void accounts_init(Accounts *accounts, Bounds bounds);
void accounts_clear(Accounts *accounts);

/* A `port_guid` of 0 counts only in the total. */
void accounts_charge(Accounts *accounts, uint64_t port_guid);
void accounts_refund(Accounts *accounts, uint64_t port_guid);

unsigned accounts_held(const Accounts *accounts, uint64_t port_guid);
Room accounts_room(const Accounts *accounts, const Fabric *fabric, uint64_t port_guid); /* For one more. */
/* The port that holds the most, among those of the fabric that `counts`, which may be NULL. NULL if there is none. */
const Port *accounts_largest(const Accounts *accounts, const Fabric *fabric,
                             bool (*counts)(const Port *port, const void *user), const void *user);
