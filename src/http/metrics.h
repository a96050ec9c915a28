/* http/metrics.h: the object of `qsmctl status --json` in Prometheus's text format. Any thread. */
#pragma once
#include <jansson.h>

char *metrics_text(const json_t *status, const char *own_name); /* The caller frees it. */
