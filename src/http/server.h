/* http/server.h: serves a Site. Each connection has a thread, so a slow client holds up nothing but itself. */
#pragma once
#include <stdbool.h>

#include "http/site.h"

typedef struct HttpServer HttpServer;

HttpServer *http_server_new(const char *address, GError **error); /* HOST:PORT. Clients wait until it starts. */
bool http_server_start(HttpServer *server, const Site *site, GError **error);
void http_server_free(HttpServer *server); /* Waits for the answers that are being made. */
