/* qsmctl/progress.h: one line on a terminal's standard error, while a command waits. It is erased at the end. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { PROGRESS_MS = 1000 };

typedef struct {
    const char *what;
    int64_t began_ms, due_ms;
    bool is_shown;
} Progress;

Progress progress_begin(const char *what);
bool progress_is_due(const Progress *progress);
void progress_show(Progress *progress, const char *state);
void progress_end(Progress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_end)
