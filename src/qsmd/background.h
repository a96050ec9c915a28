/* qsmd/background.h: --daemon and --pidfile. */
#pragma once
#include "config/options.h"

/* Call before any thread exists. Only the child returns: the parent exits once it has started, or as it exits. */
bool background_fork(GError **error);
/* The daemon is running: writes the pid file, and lets a waiting parent go. */
bool background_announce(const Options *options, GError **error);
void background_finish(const Options *options);
/* Under systemd the daemon stays in the foreground whatever its options say, since the unit fails if it forks. */
void background_settle(Options *options);
