/* qsmctl/client.h: one request to qsmd over its control socket, and the reply. It blocks. */
#pragma once
#include <stdint.h>

#include "proto/control.pb-c.h"
#include "qsmctl/result.h"

/* Fills in the request's timeout and author. With no answer the result is EXIT_NO_ANSWER. */
Result client_ask(const char *socket_path, Pb__Request *request, int64_t timeout_ms);
/* The same, but until the time is up it tries again while the daemon is not there or drops the connection. */
Result client_keep_asking(const char *socket_path, Pb__Request *request, int64_t timeout_ms);
