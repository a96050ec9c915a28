/* quirks.h: for stories about odd firmware. */
#pragma once
#include "story.h"

/* `nodes` is a pattern such as "leaf*", and `assignments` a list such as "busy=1 mtu=4". */
void quirks_set(Sim *sim, const char *nodes, const char *assignments);
/* Each host has joined its broadcast group, and its unicasts and broadcasts reach every other. */
bool quirks_hosts_work(Sim *sim);
int64_t quirks_await_hosts(Sim *sim, int64_t most_ms); /* How long that took. It fails the test after `most_ms`. */
uint64_t quirks_reregisters(Sim *sim);                 /* That all hosts together have seen. */
