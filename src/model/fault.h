/* model/fault.h: what can be wrong with a fabric. Any part raises a fault into a report. A raised fault never changes,
 * and any thread may read it. Each kind has a row in model/fault.c and one in docs/monitoring.md. */
#pragma once
#include "model/fabric.h"

/* The gravest first. The numbers are sent to other members. */
typedef enum { SEVERITY_CRITICAL, SEVERITY_WARNING, SEVERITY_INFO, SEVERITIES } Severity;

const char *severity_name(Severity severity);

typedef enum {
    FAULT_OWN_LINK_DOWN,
    FAULT_SWITCH_VANISHED,
    FAULT_LINK_VANISHED,
    FAULT_FAR_END_SILENT,
    FAULT_DUPLICATE_GUID,
    FAULT_BAD_NODE_INFO,
    FAULT_SMALL_TABLE,
    FAULT_PORT_INFO_REFUSED,
    FAULT_TOO_FAR,
    FAULT_UNKNOWN_M_KEY,
    FAULT_PORT_SILENT,
    FAULT_WOULD_LOSE_KEY,
    FAULT_NO_LID,
    FAULT_LINK_ISOLATED,
    FAULT_LINK_FLAPS,
    FAULT_TRAP_FLOOD,
    FAULT_LINK_SLOW,
    FAULT_KEYS_DROPPED,
    FAULT_LINK_INACTIVE,
    FAULT_NO_ENFORCEMENT,
    FAULT_TOO_MANY_VLS,
    /* Version 0.2.0 has the kinds above. It acknowledges them by a hash of their sentences, so those must not change.
     */
    FAULT_KINDS_OF_0_2,

    FAULT_NO_ACTIVE_HOST = FAULT_KINDS_OF_0_2,
    FAULT_OWN_PORT_INACTIVE,
    FAULT_HOSTS_REFUSE_SETS,
    FAULT_SWITCHES_LACK_TABLES,
    FAULT_ADAPTIVE_ROUTING,
    FAULT_VIRTUAL_PORTS,
    FAULT_VIRTUAL_LIDS,
    FAULT_KEY_AWAITED,
    FAULT_KEYS_DIFFER,
    FAULT_KEYS_AS_FOUND,
    FAULT_KEYS_HELD_BACK,
    FAULT_PORT_LACKS_KEY_ROOM,
    FAULT_KEYS_LACK_ROOM,
    FAULT_FOREIGN_SM,
    FAULT_FOREIGN_SM_BARRED,
    FAULT_NO_M_KEY,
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
    FAULT_KINDS
} FaultKind;

typedef struct {
    const char *name; /* Ids are made from it and acknowledgements store ids, so it never changes. */
    Severity severity;
    bool holds_up;        /* While it lasts the fabric lacks what the policy says, and `wait-up` waits. */
    const char *sentence; /* The place, the cause and the remedy. Each {blank} is filled when the fault is raised. */
} FaultInfo;

extern const FaultInfo fault_kinds[];

typedef struct {
    FaultKind kind;
    /* The place. Each field is 0 where it does not apply. */
    uint64_t node_guid;
    uint8_t port;
    uint32_t scope; /* What else tells it from others of its kind, such as a P_Key. */

    /* The kind's, unless the part that raises it knows that more or fewer hosts suffer. */
    Severity severity;
    bool holds_up;

    /* Set when it is raised. The id comes from the kind, the place and the severity. So it stays while hosts come and
     * go, and an acknowledged warning does not hide a critical fault. */
    uint32_t id;
    uint32_t former_id; /* The id that version 0.2.0 gives it, or 0. */
    char *text;
} Fault;

Fault fault_of(FaultKind kind);         /* With the kind's severity, and no place. */
Fault *fault_copy(const Fault *raised); /* The caller may change it until it is in a list. */
void fault_unref(void *fault);

/* A list holds references to raised faults, which lists may share. */
GPtrArray *faults_new(void);
void faults_add(GPtrArray *faults, const Fault *raised);
const Fault *faults_find(const GPtrArray *faults, uint32_t id); /* By either of its ids. NULL if there is none. */

/* The last arguments are strings for the sentence's blanks, in their order, and then NULL. */
void fault_raise(GPtrArray *faults, Fault fault, ...) G_GNUC_NULL_TERMINATED;
/* The same, with that port as the place. Its name fills the first blank. */
void fault_raise_at(GPtrArray *faults, FaultKind kind, const Port *port, ...) G_GNUC_NULL_TERMINATED;

/* A number for a blank. It lasts until the end of the block. */
#define FAULT_NUMBER(number) g_ascii_formatd((char[32]){0}, 32, "%.15g", (double)(number))

uint32_t fault_id_parse(const char *text);  /* 0 if it is no id. */
uint32_t fault_former_id(const char *text); /* Of a fault with that sentence. */
