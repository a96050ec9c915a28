/* db/machine.h: the replicated state machine: entries in, views out. The thread that applies the log owns it. */
#pragma once
#include "db/view.h"

typedef struct {
    DbView *view;   /* What has taken effect. Replaced, never changed. */
    DbView *staged; /* That plus the first parts of a large change, or NULL. */
} DbMachine;

void db_machine_init(DbMachine *machine);
void db_machine_clear(DbMachine *machine);

uint64_t db_claim_basis(const DbView *view); /* A hash of the record that a claim rewrites, or 0 without one. */
GBytes *db_claim_encode(uint64_t epoch, uint64_t replaces, uint64_t basis, GBytes *part);
/* The format that a build must know to read this view's snapshot, and the entries that follow it. From format 3 on that
 * is the cluster's, so a member with an older build stops applying the log, and cannot break rules that it does not
 * know. */
unsigned db_stored_format(const DbView *view);
/* `format` is from db_stored_format(), and `sequence` is from 1. */
GBytes *db_entry_encode(unsigned format, uint64_t epoch, uint64_t sequence, bool has_more, GBytes *part);
uint64_t db_entry_epoch(const uint8_t *entry, size_t size); /* 0 if it is unreadable. */
uint64_t db_entry_basis(const uint8_t *entry, size_t size); /* 0 unless it is a claim that names one. */

typedef struct {
    uint64_t index, digest; /* Of the view once the log's entry at that index is applied. */
} DigestAt;

/* The same entry, with a digest that a majority had. NULL gives one that does nothing else, in any build. */
GBytes *db_entry_with_agreed(GBytes *entry, DigestAt agreed);
DigestAt db_entry_agreed(const uint8_t *entry, size_t size); /* All 0 if it carries none. */

typedef enum {
    DB_APPLIED,
    DB_REJECTED,   /* Of another epoch, repeated, or out of turn. */
    DB_UNREADABLE, /* Damaged, or of a newer format. */
} DbVerdict;

DbVerdict db_machine_apply(DbMachine *machine, const uint8_t *entry, size_t size);

GBytes *db_snapshot_encode(const DbView *view);
bool db_machine_restore(DbMachine *machine, const uint8_t *snapshot, size_t size); /* False changes nothing. */
