/* sm/guids.h: writes the alias GUIDs that the SA has committed into the ports' GUID tables. Private to sm/. */
#pragma once
#include "sm/sweep.h"

/* A sweep runs it before it arms end ports: a port that is not Active may have lost its table. */
extern const Step step_write_guids;

bool guids_follow(Sm *sm, const DbView *before, const DbView *after); /* True if the step has new work. */
void guids_free(void *guids);                                         /* `sm->guids`, which may be NULL. */
