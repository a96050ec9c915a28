/* probe/echo.h: ICMP echoes over one interface of a host. */
#pragma once
#include "host.h"

int echo_open(const Host *from, int family); /* A socket that never waits, or -1 if the interface is not ready. */
void echo_send(int echoes, const Address *to, uint16_t number);
/* Takes the next waiting reply from `sender`, and drops those before it. False if there is none. */
bool echo_receive(int echoes, const Address *sender, uint16_t *number);
