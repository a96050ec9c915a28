/* qsmd/logging.h: GLib's log, as one line for each event on standard error. A thread of its own writes them, so a
 * reader that has stopped costs lines and never the fabric. */
#pragma once
#include <stdbool.h>

void logging_start(bool is_verbose);
void logging_stop(void); /* Writes what is left, if the reader takes it soon. */
