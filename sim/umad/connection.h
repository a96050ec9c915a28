/* umad/connection.h: one descriptor of one program, and the server as connections see it. */
#pragma once
#include "fabric/client.h"
#include "umad/server.h"
#include "umad/sysfs.h"

struct Server {
    uv_loop_t *loop;
    Fab *fab;
    char *socket_path;
    int listener, alarm;
    uv_poll_t listener_watch, alarm_watch;
    uv_prepare_t before_sleep;
    unsigned open_handles;
    int64_t start_us, alarm_us;
    Listings *listings;
    GHashTable *processes; /* By host and pid. */
    GQueue connections;
    GQueue issm_waiters;
};

void connection_start(Server *server, int fd);
void connections_grant_issm(Server *server);
void connections_close(Server *server);
