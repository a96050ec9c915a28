/* fabric/hosts/ipoib.h: each interface joins its broadcast group, then its others, and backs off while a join fails. */
#pragma once
#include "fabric/hosts/neighbours.h"

typedef struct FabIpoib FabIpoib;

FabIpoib *ipoib_new(FabPort *port, const FabHostOptions *options, FabSaClient *sa, FabNeighbours *neighbours);
void ipoib_free(FabIpoib *ipoib);
void ipoib_start(FabIpoib *ipoib); /* Brings up each interface that is not yet up. */
void ipoib_stop(FabIpoib *ipoib);
void ipoib_follow_pkeys(FabIpoib *ipoib);
void ipoib_delay_joins(FabIpoib *ipoib, bool is_late);
unsigned ipoib_count_unjoined(const FabIpoib *ipoib);
