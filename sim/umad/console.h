/* umad/console.h: commands that change the model or show it. docs/model.md lists them. */
#pragma once
#include "umad/writers.h"

/* Runs one line and appends what it prints to `output`. */
bool console_run(Fab *fab, const Writers *writers, const char *line, GString *output, GError **error);
