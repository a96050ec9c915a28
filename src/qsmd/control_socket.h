/* qsmd/control_socket.h: the Unix socket that qsmctl talks to. Its permissions are the access check.
 * One libuv loop owns it. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <uv.h>

typedef struct ControlSocket ControlSocket;

/* A client is a number above 0 that is never reused. */
typedef struct {
    void (*request)(void *user, uint64_t client, GBytes *request);
    void (*gone)(void *user, uint64_t client); /* Before its reply. */
    void *user;
} ControlHooks;

/* On a file system that takes no writes it warns, and listens once it can. */
ControlSocket *control_socket_new(uv_loop_t *loop, const char *path, const ControlHooks *hooks, GError **error);
void control_socket_close(ControlSocket *control); /* Removes the file, and frees itself as the loop runs on. */
void control_socket_reply(ControlSocket *control, uint64_t client, GBytes *reply);
uid_t control_socket_user(ControlSocket *control, uint64_t client);      /* -1 once it has gone. */
bool control_socket_is_waiting(ControlSocket *control, uint64_t number); /* False once that client has hung up. */
