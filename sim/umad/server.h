/* umad/server.h: runs the model on the real clock, and serves the preloaded library. The loop's thread owns it. */
#pragma once
#include "fabric/fabric.h"

#include <uv.h>

typedef struct Server Server;

/* Borrows the model. */
Server *server_new(uv_loop_t *loop, Fab *fab, const char *socket_path, GError **error);
/* Brings the model up to the present. Call it before looking at the model or changing it from outside. */
void server_catch_up(Server *server);
/* Hangs up on every client. The server is freed when the loop has run on. */
void server_close(Server *server);
