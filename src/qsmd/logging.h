/* qsmd/logging.h: GLib's log, as one line for each event on standard error and in the log file. A thread of its own
 * writes them, so a reader that has stopped costs lines and never the fabric. */
#pragma once
#include "config/options.h"

void logging_start(const Options *options);
void logging_reopen(void); /* After the file has been rotated. */
void logging_stop(void);   /* Writes what is left, if the reader takes it soon. */
