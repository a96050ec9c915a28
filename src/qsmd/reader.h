/* qsmd/reader.h: reads this member's files again, on a thread of its own. A file may be large or on a slow mount, and
 * the lease must not wait for it. The control thread owns it, and gets the outcomes in the order in which it asked. */
#pragma once
#include <uv.h>

#include "config/policy_files.h"

typedef struct Reader Reader;

typedef struct {
    Options *options; /* NULL after an error. */
    PolicyFiles files;
    GError *error;
} Reading;

typedef void (*ReaderDone)(void *user, const Reading *reading, uint64_t client, GBytes *bytes);

Reader *reader_new(uv_loop_t *loop, const Options *running, void *user);
void reader_close(Reader *reader); /* It does not wait for a read, and calls nobody any more. */

/* `client` and `bytes`, which may be NULL, are only handed back. */
void reader_read(Reader *reader, ReaderDone done, uint64_t client, GBytes *bytes);
/* Calls `done` after all that was asked before, with a NULL reading. That is at once if nothing is under way. */
void reader_follow(Reader *reader, ReaderDone done, uint64_t client, GBytes *bytes);
