/* api/policy/editor.h: the one writer of the policy, which also answers questions about it. A core with one owner. It
 * makes changes one at a time, so that two never lose each other. */
#pragma once
#include "command/reply.h"
#include "config/policy_files.h"
#include "db/view.h"

typedef struct Editor Editor;

typedef struct {
    uint64_t id;
    ExitStatus status;
    char *message;
    json_t *json;        /* Once it leaves the editor, only "changed", "changes" and what is added later. */
    char *bulk;          /* The rest, as text. It can be too large for the control thread to write. */
    uint64_t revision;   /* That the fabric must have before the command returns, or 0. */
    GArray *concerned;   /* The sorted GUIDs of the present ports that it is about. NULL: any port. */
    bool awaits_members; /* It is the first change that isolates, and was not made. See api/policy/first_isolation.h. */
} EditResult;

void edit_result_free(EditResult *result);
GBytes *edit_result_reply(const EditResult *result, ExitStatus status, const char *format, ...) G_GNUC_PRINTF(3, 4);

typedef struct {
    /* Takes the batch. Exactly one editor_committed() follows, and no other commit is made before that. */
    void (*commit)(void *user, uint64_t epoch, DbBatch *batch);
    void (*done)(void *user, EditResult *result); /* Takes the result. */
    void *user;
} EditorHooks;

/* What a new cluster gets beside its options and partitions. Each may be missing. */
typedef struct {
    GBytes *qos_policy;
    GArray *lids, *m_keys; /* GuidLids and GuidKey, from OpenSM's cache. */
    int64_t time_s;        /* For the history. */
    DbView *backup;        /* If there is one, it stands for all else, the options and partitions too. */
} Heritage;

void heritage_clear(Heritage *heritage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Heritage, heritage_clear)

/* The rest is what it proposes to a new cluster. It takes `partitions`, and with NULL proposes nothing. `heritage` may
 * be NULL, and must otherwise outlive it. */
Editor *editor_new(const FabricOptions *options, GPtrArray *partitions, const Heritage *heritage,
                   const EditorHooks *hooks);
void editor_free(Editor *editor);

void editor_follow(Editor *editor, DbView *view);
/* Decodes the last view now, while nobody waits. Otherwise the next request pays for that. */
void editor_catch_up(Editor *editor);
void editor_serve(Editor *editor, uint64_t epoch); /* 0 refuses every change. */
void editor_committed(Editor *editor, bool is_committed);
void editor_apply(Editor *editor, uint64_t id, GBytes *request); /* A packed pb.Request. */
void editor_run(Editor *editor);                                 /* Call after any of the above. */

/* The same first policy, put into a batch. */
bool editor_found(DbBatch *batch, const FabricOptions *options, const GPtrArray *partitions, const Heritage *heritage,
                  GError **error);
