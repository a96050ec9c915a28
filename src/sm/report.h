/* sm/report.h: tells the rest of the member how the fabric stands. */
#pragma once
#include "sm/sweep.h"

void report_send(Sm *sm);
