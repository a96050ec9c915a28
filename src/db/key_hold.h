/* db/key_hold.h: whether a new cluster's policy may be written to the P_Key tables of the fabric that it found running.
 * But for a restore, the sweep alone writes this record, as sm/key_hold.h describes. */
#pragma once
#include "db/view.h"

/* The numbers are stored. */
typedef enum {
    KEY_HOLD_NONE,      /* There is no record. */
    KEY_HOLD_COMPARING, /* No live port differs from the policy so far, but some could not be read. */
    KEY_HOLD_ON,        /* A live port differed. Only the operator ends this. */
    KEY_HOLD_RESTORED,  /* Nothing is compared yet, and the ports' planned tables are those of a backup. */
} KeyHold;

KeyHold db_key_hold_get(const DbView *view);
void db_key_hold_put(DbBatch *batch, KeyHold hold);

/* Completes `merged`, from db_overlay_merge() of the other three, with what the overlay's master found, if that master
 * was the first to sweep or went on from the cluster's own record. What a member concluded from its files, or from
 * an old folder, never reaches the cluster. */
void db_key_hold_merge(DbView *merged, const DbView *committed, const DbView *base, const DbView *overlay);
