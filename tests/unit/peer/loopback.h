/* loopback.h: what tests of members on one loop share: addresses, waiting, and temporary folders. */
#pragma once
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#include "base/clock.h"
#include "model/cluster.h"
#include "unit/testing.h"

/* Runs the loop until the condition holds. Something on the loop must tick. */
#define AWAIT(loop, condition)                                                                                         \
    for (int64_t deadline_ms = clock_now_ms() + 60000; !(condition); uv_run(loop, UV_RUN_ONCE))                        \
        if (clock_now_ms() > deadline_ms)                                                                              \
    fail_msg("never came true: %s", #condition)

/* Members sm0, sm1 and so on, on a loopback address that is this process's own. */
static inline Cluster loopback_cluster(unsigned count, unsigned self)
{
    Cluster cluster = {.count = count, .self = self};
    unsigned pid = (unsigned)getpid();

    for (unsigned i = 0; i < count; i++) {
        g_snprintf(cluster.members[i].name, MEMBER_NAME_BYTES, "sm%u", i);
        g_snprintf(cluster.members[i].host, MEMBER_HOST_BYTES, "127.%u.%u.%u", 64 + (pid >> 16), (pid >> 8) & 255,
                   pid & 255);
        cluster.members[i].port = (uint16_t)(17400 + i);
    }
    return cluster;
}

static inline int remove_one(const char *path, const struct stat *file G_GNUC_UNUSED, int kind G_GNUC_UNUSED,
                             struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static inline void remove_tree(const char *path)
{
    assert_int_equal(nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* Checks the error and frees it. */
static inline void assert_error_says(GError **error, const char *words)
{
    assert_non_null(*error);
    if (!strstr((*error)->message, words) || strchr((*error)->message, '\n'))
        fail_msg("\"%s\" is not one line with \"%s\"", (*error)->message, words);
    g_clear_error(error);
}
