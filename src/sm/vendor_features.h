/* sm/vendor_features.h: what another subnet manager has left on, and whose traffic a first takeover would cut or
 * misroute: adaptive routing, and virtual ports. The steps are in sm/steps.h. */
#pragma once
#include "sm/sweep.h"

void vendor_features_report(const Sm *sm, FabricReport *report); /* A fault for each that has stopped the takeover. */
