/* sm/links.h: what a survey concludes about cables: which are new, moved, duplicates or gone. */
#pragma once
#include "sm/sweep.h"

/* A NodeInfo that came back through `near`. */
typedef struct {
    Port *near;
    SmpData node_info;
} Sighting;

bool link_is_confirmed(Sm *sm, Port *port);
void link_confirm(Sm *sm, Port *port);
void link_doubt(Port *port); /* It must be confirmed again. */
void link_drop(Sm *sm, Port *port);
void link_fail(Sm *sm, Port *port, LinkFault fault);

/* Links `near` to what was seen, and returns that port; or returns NULL. A sighting that contradicts a known link may
 * be a moved cable or a duplicate GUID. It waits in sm->doubts, and is `final` once the old link has had its chance. */
Port *link_sighting(Sm *sm, const Sighting *sighting, bool is_final);
/* The port that answered at hop 0, or NULL if the answer makes no sense. */
Port *link_self(Sm *sm, const SmpData *node_info);

/* A newcomer whose table cannot hold the LIDs in use is left out, since the fabric would have to be renumbered. */
bool link_refuses_switch(const Sm *sm, Node *node);

/* Drops the links that the survey did not confirm, and all that cannot be reached without them. */
void links_prune(Sm *sm);
