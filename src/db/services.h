/* db/services.h: registered services, to and from their records. The SA writes them. */
#pragma once
#include "db/view.h"
#include "mad/sa_records.h"

typedef struct {
    ServiceRecord record; /* Its lease is the whole duration. */
    uint64_t owner;       /* The port that registered it. */
    /* These differ at each renewal of a lease, so that every member sees the record change and counts afresh. */
    uint64_t renewal_epoch, renewal;
} Service;

DbKey db_service_key(const ServiceRecord *record);
bool db_service_of(const DbKey *key, GBytes *value, Service *service); /* False if `value` is NULL or no service. */
bool db_service_get(const DbView *view, const DbKey *key, Service *service);
GBytes *db_service_pack(const Service *service); /* The value of its record. Equal services give equal bytes. */
