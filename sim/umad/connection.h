/* umad/connection.h: one descriptor of one program, and the server as connections see it. */
#pragma once
#include "fabric/client.h"
#include "umad/inbox.h"
#include "umad/server.h"
#include "umad/sysfs.h"

struct Server {
    uv_loop_t *loop;
    Fab *fab;
    char *socket_path;
    int listener, alarm;
    uv_poll_t listener_watch, alarm_watch, inbox_watch;
    uv_idle_t sleeplessness;
    uv_prepare_t before_sleep;
    unsigned open_handles;
    int64_t start_us, alarm_us;
    Listings *listings;
    GHashTable *processes; /* By host and pid. */
    Inbox *inbox;
    GQueue connections;
    GQueue receivers; /* Connections that may have MADs to flush. */
    GQueue issm_waiters;
};

void connection_start(Server *server, int fd);
void connection_receive(Message *message);
void connections_flush(Server *server);
void connections_grant_issm(Server *server);
void connections_close(Server *server);
