/* sm/shared_faults.h: the faults that many end ports can have for one cause, each told once. They decide whether the
 * fabric has what the policy says. */
#pragma once
#include "model/port_list.h"
#include "sm/sweep.h"

/* Starts as zeros, and lasts for one walk over the fabric. */
typedef struct {
    PortList held_back, as_found, without_room, refusing, without_tables;
    /* Members' ports do not count as hosts. A link to a device that is not known does, under its switch's port. */
    PortList inactive_hosts;
    bool has_held_back_host, has_active_host, is_own_port_inactive;
} SharedFaults;

void shared_faults_count(SharedFaults *shared, const Sm *sm, Port *port);
void shared_faults_report(const SharedFaults *shared, const Sm *sm, FabricReport *report);
