/* model/report.h: what the sweep is asked to do, and what it and the SA tell of the fabric. A report never changes once
 * it is sent. */
#pragma once
#include <glib.h>

#include "mad/smp.h"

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

/* The gravest first. The numbers are sent to other members. */
typedef enum { SEVERITY_CRITICAL, SEVERITY_WARNING, SEVERITY_INFO, SEVERITIES } Severity;

const char *severity_name(Severity severity);

typedef struct {
    uint32_t id;
    Severity severity;
    bool holds_up; /* While it lasts the fabric lacks what the policy says, and `wait-up` waits. */
} FaultMark;

/* The faults that stand for one cause, however many ports suffer from it. */
typedef enum {
    FAULT_NO_ACTIVE_HOST,
    FAULT_ADAPTIVE_ROUTING,
    FAULT_VIRTUAL_PORTS,
    FAULT_VIRTUAL_LIDS,
    FAULT_OWN_PORT_INACTIVE,
    FAULT_KEYS_HELD_BACK,
    FAULT_KEYS_LACK_ROOM,
    FAULT_NO_BROADCAST_GROUP,
    FAULT_JOIN_RATE,
    FAULT_JOIN_MTU,
    FAULT_JOIN_PARAMETERS,
    FAULT_JOIN_PORT_LIMIT,
    FAULT_JOIN_SA_LIMIT,
    FAULT_SERVICE_PORT_LIMIT,
    FAULT_SERVICE_SA_LIMIT,
    FAULT_SUBSCRIPTION_LIMIT,
    FAULT_MLIDS_RESERVED,
    FAULT_MULTICAST_TABLES_FULL,
    FAULT_GROUPS_NOT_CREATED,
    FAULT_HOSTS_REFUSE_SETS,
    FAULT_SWITCHES_LACK_TABLES,
    FAULT_KEYS_AS_FOUND,
    FAULT_KINDS
} FaultKind;

/* Its id comes from the first three fields, so it stays while hosts come and go, and an acknowledged warning does not
 * hide a critical fault. */
typedef struct {
    FaultKind kind;
    uint64_t place; /* What tells it from others of its kind, such as a P_Key. */
    Severity severity;
    bool holds_up;
} Fault;

uint32_t fault_id_of(const char *sentence); /* The same under any master, and never 0. */
uint32_t fault_id_parse(const char *text);  /* 0 if it is none. */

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
    GPtrArray *faults; /* Sentences. */
    GArray *marks;     /* A FaultMark for each. */
    unsigned fault_counts[SEVERITIES];
} FabricReport;

FabricReport *fabric_report_new(void);
/* Past 100 of one severity, it only says that there are more. */
void fabric_report_add_fault(FabricReport *report, Severity severity, const char *sentence);
void fabric_report_add_marked(FabricReport *report, FaultMark mark, const char *sentence);
void fabric_report_raise(FabricReport *report, Fault fault, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The sweep's report, with the SA's faults and `groups_revision` if both work for one epoch. The caller unrefs it. */
FabricReport *fabric_report_join(FabricReport *of_sweep, const FabricReport *of_sa);
FabricReport *fabric_report_ref(FabricReport *report);
void fabric_report_unref(FabricReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricReport, fabric_report_unref)
const ManagerPort *fabric_report_manager(const FabricReport *report, uint64_t guid);
