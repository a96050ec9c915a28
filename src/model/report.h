/* model/report.h: what the sweep is asked to do, and what it and the SA tell of the fabric. A report never changes once
 * it is sent. */
#pragma once
#include <glib.h>

#include "mad/smp.h"
#include "model/fault.h"

typedef enum {
    SM_FOLLOW,
    SM_SCOUT,    /* Discover the fabric, to learn who else manages it, and change nothing that one may rely on. */
    SM_CARRY_ON, /* Manage a fabric that only this cluster has written to. */
    SM_ADOPT,    /* Manage a fabric that anyone may have written to. */
    SM_OBSERVE,  /* Tell, once, what adopting the fabric would change. It sends only Gets and commits nothing. */
} SmDuty;

/* A port that has a subnet manager, or belongs to a member. */
typedef struct {
    uint64_t guid;
    uint16_t lid; /* As last seen, like `is_sm`. */
    bool is_sm;
    SmpRoute route;
} ManagerPort;

/* What an observer counts. */
typedef enum {
    FINDING_LID,         /* Ports whose LIDs would change. */
    FINDING_PKEY,        /* Entries of P_Key tables. */
    FINDING_ENFORCEMENT, /* Switch ports. */
    FINDING_SL,          /* Ports with another SL toward the SM, and SL-to-VL and arbitration tables. */
    FINDING_ROUTE,       /* Entries of unicast tables, for LIDs in use. */
    FINDING_SETTING,     /* Ports whose state, M_Key, prefix or link parameters would change. */
    FINDING_FEATURE,     /* Ports and switches that use something that is not supported here. */
    FINDING_KINDS
} FindingKind;

typedef struct {
    uint64_t count;
    GPtrArray *examples; /* Sentences, for the first few. */
} Findings;

const char *finding_kind_name(FindingKind kind); /* One word, as "routes". */

typedef struct {
    uint64_t epoch;           /* That the sweep works for, or 0 on a standby. */
    uint64_t surveys;         /* Completed in this process. When it rises, `managers` is fresh. */
    uint64_t sweeps;          /* The number of the cluster's last sweep that changed something. */
    uint64_t revision;        /* Of the policy that the fabric was last given. */
    uint64_t groups_revision; /* Of the policy whose groups the SA has committed, as far as it could, and told. */
    bool lacks_groups;        /* Some of those could not be made. */
    bool is_up;               /* A whole sweep has ended in this epoch. */
    unsigned switches, end_ports;
    unsigned pkey_shortfalls; /* Ports that do not hold the keys that the policy gives them. */
    GArray *pending_ports;    /* Their GUIDs. */
    bool is_blocked; /* A first takeover has stopped, having changed nothing, at the ports that `faults` lists. */
    /* What this member's port wants; and, while that is being changed, the other key that it may have, or else 0. */
    uint64_t own_m_key, own_other_m_key;
    uint64_t derived_sm_key; /* That of `sm_key auto`, once it has taken effect. Otherwise 0. */
    uint64_t known_revision; /* Of the policy that the next fields follow from. */
    bool bars_strangers;     /* Only a manager of `allowed_sm_guids` may have the role. */
    bool has_guarded_port;   /* One still has the M_Key that this cluster derived for it. */
    bool is_observation; /* An observer has finished. Unless `faults` has any, `findings` covers the whole fabric. */
    Findings findings[FINDING_KINDS];
    GArray *managers;  /* ManagerPort, without this member's. */
    GPtrArray *faults; /* Fault. Reports may share the array. */
} FabricReport;

FabricReport *fabric_report_new(void);
/* The sweep's report, with the SA's faults and `groups_revision` if both work for one epoch. The caller unrefs it. */
FabricReport *fabric_report_join(FabricReport *of_sweep, const FabricReport *of_sa);
FabricReport *fabric_report_ref(FabricReport *report);
void fabric_report_unref(FabricReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricReport, fabric_report_unref)
const ManagerPort *fabric_report_manager(const FabricReport *report, uint64_t guid);
