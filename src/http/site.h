/* http/site.h: what each path answers. It only asks questions that change nothing. Any thread but the control one. */
#pragma once
#include <stdbool.h>

#include "command/request.h"

typedef struct {
    const char *own_name;
    /* Blocks, and is called from many threads at once. Gives a packed pb.Reply, or NULL if none comes in time. */
    GBytes *(*ask)(void *user, const Pb__Request *request);
    void *user;
    bool (*is_restart_pending)(void);
} Site;

typedef struct {
    unsigned code;
    const char *type;
    char *body; /* The caller frees it. */
} Page;

/* Of the query string: `what` for a lookup and `filter` for a listing. Either may be NULL. */
Page site_get(const Site *site, const char *path, const char *what, const char *filter);
Page page_of_text(unsigned code, const char *line);
