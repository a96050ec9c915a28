/* sm/report.h: tells the rest of the member how the fabric stands. */
#pragma once
#include "sm/sweep.h"

void report_send(Sm *sm);
void report_send_managers(Sm *sm); /* After a survey: the ways to them. The faults stay as last told. */
/* After a change of tenants. If all went well, no port is looked at. */
void report_send_revision(Sm *sm);

char *port_sentence(const Port *port, const char *text); /* `text`, after the port's name. The caller frees it. */
