/* qsmd/clients.h: takes each request to whoever answers it, with this member's files where it needs them, and each
 * reply back. The control thread owns it. */
#pragma once
#include "qsmd/reader.h"
#include "qsmd/watch.h"

typedef struct {
    const Options *options;
    ControlSocket *control;
    Watch *watch;
    Reader *reader;
    Member *member;   /* Set by the owner, before the loop runs. */
    uint64_t applier; /* The last client that applied files. */
} Clients;

bool clients_open(Clients *clients, uv_loop_t *loop, const Options *options, bool is_restart, GError **error);
void clients_close(Clients *clients);
void clients_reply(Clients *clients, uint64_t client, GBytes *bytes);

/* The daemon's own requests. */
void clients_reload(Clients *clients);
void clients_stop_when_up(Clients *clients);
