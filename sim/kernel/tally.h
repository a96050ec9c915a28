/* kernel/tally.h: what one real host has asked of the SA and been told, as counts and as lines of the log. */
#pragma once
#include "fabric/outside.h"
#include "kernel/module/messages.h"

typedef struct {
    const FabPort *port;
    uint64_t joins, leaves, paths; /* Requests, each time that the kernel sends one. */
    uint64_t refusals, reregisters;
} Tally;

void tally_sent(Tally *tally, const FabPacket *packet);
void tally_received(Tally *tally, const FabPacket *packet);
void tally_events(Tally *tally, const HcaPort *port);
void tally_show(const Tally *tally, GString *output); /* As " name=value" fields. */
