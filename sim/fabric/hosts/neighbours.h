/* fabric/hosts/neighbours.h: the peers that a host talks to over its parent IPoIB interface, and its cache of the paths
 * to them. */
#pragma once
#include "fabric/hosts/sa_client.h"

typedef struct FabNeighbours FabNeighbours;

/* It adds itself to `all`, and draws its peers from there. */
FabNeighbours *neighbours_new(FabPort *port, const FabHostOptions *options, FabSaClient *sa, GPtrArray *all);
void neighbours_free(FabNeighbours *host);
void neighbours_start(FabNeighbours *host); /* When the parent interface gets its carrier. */
void neighbours_flush(FabNeighbours *host); /* When it loses that. */
void neighbours_view(const FabNeighbours *host, FabHostView *view);
