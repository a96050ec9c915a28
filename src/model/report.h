/* model/report.h: what the sweep is asked to do, and what it tells in return. A report never changes once it is sent.
 */
#pragma once
#include <glib.h>

#include "mad/smp.h"

typedef enum {
    SM_FOLLOW,
    SM_SCOUT,    /* Discover the fabric, to learn who else manages it, and change nothing that one may rely on. */
    SM_CARRY_ON, /* Manage a fabric that only this cluster has written to. */
    SM_ADOPT,    /* Manage a fabric that anyone may have written to. */
} SmDuty;

/* A port that has a subnet manager, or belongs to a member. */
typedef struct {
    uint64_t guid;
    uint16_t lid; /* As last seen, like `is_sm`. */
    bool is_sm;
    SmpRoute route;
} ManagerPort;

typedef struct {
    uint64_t epoch;    /* That the sweep works for, or 0 on a standby. */
    uint64_t surveys;  /* Completed in this process. When it rises, `managers` is fresh. */
    uint64_t sweeps;   /* The number of the cluster's last sweep that changed something. */
    uint64_t revision; /* Of the policy that the fabric was last given. */
    bool is_up;        /* A whole sweep has ended in this epoch. */
    unsigned switches, end_ports;
    unsigned pkey_shortfalls; /* Ports that do not hold the keys that the policy gives them. */
    GArray *managers;         /* ManagerPort, without this member's. */
    GPtrArray *faults;        /* Sentences. */
} FabricReport;

FabricReport *fabric_report_new(void);
FabricReport *fabric_report_ref(FabricReport *report);
void fabric_report_unref(FabricReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricReport, fabric_report_unref)
const ManagerPort *fabric_report_manager(const FabricReport *report, uint64_t guid);
