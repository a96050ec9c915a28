/* db/kinds.h: what holds for each kind of record: who writes it, how large it may be, and which side has it after a
 * holdover. Any thread. */
#pragma once
#include "db/view.h"

typedef enum { WRITER_ROLE, WRITER_EDITOR, WRITER_SWEEP, WRITER_SA } Writer;

/* Which record stands where a holdover's overlay differs from what is committed. What an operator asks for takes one
 * of the first two. */
typedef enum {
    COMMITTED_WINS,
    COMMITTED_CHANGE_WINS, /* That of the side that changed it. If both did, the committed one. */
    CHANGED_WINS,          /* That of the side that changed it. If both did, the overlay's, which hosts have. */
    OVERLAY_WINS,          /* It describes the devices, and the overlay's master wrote them last. */
} MergeRule;

typedef struct {
    DbKind kind;
    const char *name; /* As a message calls one such record. */
    Writer writer;
    MergeRule merge;
    bool is_policy; /* It has revisions, and is part of diff and rollback. */
    unsigned since_format;
    size_t max_bytes;
} KindInfo;

extern const KindInfo db_kinds[]; /* It ends with a kind of 0. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that it declares. */
#define FOR_EACH_KIND(info) for (const KindInfo *info = db_kinds; info->kind; info++)

/* A kind that this build does not know gets the row that ends the table. */
const KindInfo *db_kind_info(uint32_t kind);

/* False if a record is too large for its kind. Such a batch must not be committed. */
bool db_batch_fits(const DbBatch *batch, GError **error);
/* The first kind that this writer has changed and may not, or not yet in this format; or 0. Any is a bug. */
uint32_t db_batch_trespass(const DbBatch *batch, Writer writer);
