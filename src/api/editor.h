/* api/editor.h: the one writer of the policy. A core with one owner. It makes changes one at a time, so that two never
 * lose each other. */
#pragma once
#include "api/reply.h"
#include "db/view.h"
#include "model/policy.h"
#include "proto/control.pb-c.h"

typedef struct Editor Editor;

typedef struct {
    uint64_t id;
    ExitStatus status;
    char *message;
    GPtrArray *changes; /* Sentences. */
    uint64_t revision;  /* That the fabric must have before the command returns, or 0. */
} EditResult;

void edit_result_free(EditResult *result);

typedef struct {
    /* Takes the batch. Exactly one editor_committed() follows, and no other commit is made before that. */
    void (*commit)(void *user, uint64_t epoch, DbBatch *batch);
    void (*done)(void *user, EditResult *result); /* Takes the result. */
    void *user;
} EditorHooks;

/* The options and partitions are what it proposes to a new cluster. It takes `partitions`, which may be NULL. */
Editor *editor_new(const FabricOptions *options, GPtrArray *partitions, const EditorHooks *hooks);
void editor_free(Editor *editor);

void editor_follow(Editor *editor, DbView *view);
void editor_serve(Editor *editor, uint64_t epoch); /* 0 refuses every change. */
void editor_committed(Editor *editor, bool is_committed);
void editor_apply(Editor *editor, uint64_t id, GBytes *request); /* A packed pb.Request with `partition_apply`. */
void editor_run(Editor *editor);                                 /* Call after any of the above. */
