/* sa/leases.h: when each service's lease ends. Members share no clock, so each counts from when it saw the record
 * appear or change. A lease can thus end late, but never early. The Sa owns it. */
#pragma once
#include "db/view.h"

typedef struct Leases Leases;

Leases *leases_new(void);
void leases_free(Leases *leases);
void leases_follow(Leases *leases, int64_t now_ms, const DbView *before, const DbView *after);

uint32_t leases_left_s(const Leases *leases, int64_t now_ms, const DbKey *service); /* Or SERVICE_ENDLESS. */
int64_t leases_next_end(const Leases *leases);                                      /* Or NEVER. */
void leases_scan_ended(const Leases *leases, int64_t now_ms, void (*found)(const DbKey *service, void *user),
                       void *user);
