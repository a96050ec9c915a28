#include "qsmctl/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define ERASE_LINE "\r\033[K"
#define WRAP_OFF "\033[?7l" /* A line that wrapped could not be erased. */
#define WRAP_ON "\033[?7h"

Progress progress_begin(const char *what)
{
    bool is_wanted = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    int64_t now_ms = clock_now_ms();

    return (Progress){.what = what, .began_ms = now_ms, .due_ms = is_wanted ? now_ms + PROGRESS_MS : NEVER};
}

bool progress_is_due(const Progress *progress)
{
    return clock_now_ms() >= progress->due_ms;
}

void progress_show(Progress *progress, const char *state)
{
    g_autofree char *shown = text_printable(state);
    int64_t waited_s = (clock_now_ms() - progress->began_ms) / PROGRESS_MS;

    fprintf(stderr, ERASE_LINE WRAP_OFF "%s: waiting for %" PRId64 " s. %s" WRAP_ON, progress->what, waited_s, shown);
    progress->due_ms = progress->began_ms + (waited_s + 1) * PROGRESS_MS;
    progress->is_shown = true;
}

void progress_end(Progress *progress)
{
    if (progress->is_shown)
        fputs(ERASE_LINE, stderr);
}
