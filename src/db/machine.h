/* db/machine.h: the replicated state machine: entries in, views out. The thread that applies the log owns it. */
#pragma once
#include "db/view.h"

enum { DB_FORMAT = 1 };

typedef struct {
    DbView *view;   /* What has taken effect. Replaced, never changed. */
    DbView *staged; /* That plus the first parts of a large change, or NULL. */
} DbMachine;

void db_machine_init(DbMachine *machine);
void db_machine_clear(DbMachine *machine);

uint64_t db_claim_basis(const DbView *view); /* A hash of the record that a claim rewrites, or 0 without one. */
GBytes *db_claim_encode(uint64_t epoch, uint64_t replaces, uint64_t basis, GBytes *part);
GBytes *db_entry_encode(uint64_t epoch, uint64_t sequence, bool has_more, GBytes *part); /* `sequence` is from 1. */
uint64_t db_entry_epoch(const uint8_t *entry, size_t size);                              /* 0 if it is unreadable. */
uint64_t db_entry_basis(const uint8_t *entry, size_t size); /* 0 unless it is a claim that names one. */

typedef enum {
    DB_APPLIED,
    DB_REJECTED,   /* Of another epoch, repeated, or out of turn. */
    DB_UNREADABLE, /* Damaged, or of a newer format. */
} DbVerdict;

DbVerdict db_machine_apply(DbMachine *machine, const uint8_t *entry, size_t size);

GBytes *db_snapshot_encode(const DbView *view);
bool db_machine_restore(DbMachine *machine, const uint8_t *snapshot, size_t size); /* False changes nothing. */
