/* qsmd/port_keeper.h: keeps the InfiniBand port open, and looks for it while it is gone. The main loop owns it. */
#pragma once
#include <uv.h>

#include "member/member.h"
#include "transport/umad_port.h"

typedef struct {
    UmadPort *port;
    PortChoice choice;
    Member *member;
    uv_timer_t retry;
    uv_async_t loss;
    char *problem; /* As last logged. */
    bool is_open;
} PortKeeper;

void port_keeper_init(PortKeeper *keeper, uv_loop_t *loop, const Options *options);
/* False if the daemon should not start: with `may_wait`, a port that is merely absent is no reason. */
bool port_keeper_start(PortKeeper *keeper, Member *member, bool may_wait, GError **error);
void port_keeper_reopen_issm(PortKeeper *keeper);
void port_keeper_stop(PortKeeper *keeper); /* Closes the port. The caller frees it. */
