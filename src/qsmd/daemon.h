/* qsmd/daemon.h: a member on real threads, sockets and devices. */
#pragma once
#include "config/options.h"
#include "proto/restart.pb-c.h"

/* Runs until a signal stops it. False if it cannot start, and the process should then exit. */
bool daemon_run(const Options *options, const Pb__Restart *handed_over, GError **error);
