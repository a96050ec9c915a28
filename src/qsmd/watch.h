/* qsmd/watch.h: answers those who only look: qsmctl's listings, the events, and HTTP. The work is done on threads of
 * its own. The control thread owns it and makes all these calls. */
#pragma once
#include "command/request.h"
#include "member/member.h"
#include "qsmd/control_socket.h"
#include "qsmd/supervisor.h"

typedef struct Watch Watch;

/* After a restart in place, a port that is taken costs only HTTP: the fabric must not lose its manager over it. */
Watch *watch_new(uv_loop_t *loop, const Options *options, ControlSocket *control, bool is_restart, GError **error);
bool watch_start(Watch *watch, Member *member, Supervisor *supervisor, GError **error);
void watch_close(Watch *watch); /* Before the member and the socket go. It is freed once the loop has run. */

/* These give false for what is not the Watch's. It is shown every request, and logs those that change something. */
bool watch_take_request(Watch *watch, uint64_t client, const Pb__Request *request, GBytes *packed);
bool watch_take_reply(Watch *watch, uint64_t client, GBytes *reply);
