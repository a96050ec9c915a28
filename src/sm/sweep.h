/* sm/sweep.h: the state that the steps of a sweep share, and how a step is run. Private to sm/.
 *
 * A job is a list of steps. A step visits nodes in turn, a few SMPs at a time, so that many switches are busy at once
 * and little is queued. It ends when the last answer is in, and a job can be given up between any two visits. */
#pragma once
#include "db/policy.h"
#include "model/fabric.h"
#include "route/route.h"
#include "route/waves.h"
#include "sm/inquiry.h"

typedef enum {
    LINK_FINE,
    LINK_UNANSWERED,
    LINK_DUPLICATE_GUID,
    LINK_BAD_NODE_INFO,
    LINK_TOO_FAR,
    LINK_SMALL_TABLE,
    LINK_REFUSED
} LinkFault;

typedef struct {
    uint16_t first, count;
} KeyList;

/* What the policy would do to a port's keys. Going from limited to full membership is a gain, and back is a loss. */
typedef struct {
    KeyList lost, gained;
} KeyDifference;

static inline bool keys_differ(KeyDifference difference)
{
    return difference.lost.count || difference.gained.count;
}

/* What this master knows of a port beyond what is replicated. A switch's port 0 stands for the switch. */
typedef struct {
    uint64_t confirmed;     /* The last survey that found its link. */
    uint64_t road;          /* The last step that found one to it. */
    uint16_t *found_pkeys;  /* The device's whole table, while it is being read or changed. */
    bool is_shunned;        /* See link_is_shunned(). */
    LinkFault fault;        /* Why nothing is known behind a link that is up. */
    bool is_taken_on_trust; /* That survey did not ask what is at the far end. */
    bool was_knocked;       /* Asked once more in vain, while its link is LINK_UNANSWERED. */
    bool is_suspect;  /* Silent only once, and perhaps because the way to it was broken: the next survey asks again. */
    bool is_in_focus; /* See focus.h. */
    KeyDifference unapplied; /* While its keys are left as they were found: see key_hold.h. */
    bool was_ever_mute, is_held_back;
    bool must_read, is_mute, needs_reregister;
    bool awaits_pkey; /* See pkey_reuse.h. */
    bool lacks_pkey_room, drops_pkeys, drops_qos, would_lose_pkey;
    uint8_t vendor_features; /* vendor_features.c's: a bit for each that is in use here. */
} PortNotes;

typedef struct {
    SmpRoute route;      /* To a switch. */
    SmpRoute silent_way; /* While it is mute: the route on which it, or the switch that hides it, did not answer. */
    /* What a switch holds in blocks that are not yet as planned. */
    uint8_t *lft_found;
    uint8_t lft_known[LFT_MAX_BLOCKS / 8];
    GHashTable *mft_found;  /* By block. */
    GArray *refused_blocks; /* Smp: they wait for their table's top to rise. May be NULL. */
    uint8_t *lft_to_pave;   /* A bit for each block. NULL unless this sweep paves the switch. */

    uint64_t reached; /* The last survey that found it. */
    uint64_t asked;   /* The last that asked for its SwitchInfo. */
    uint64_t sought;  /* The last that tried a first link to it, for its news. */
    uint32_t index;   /* In the routing graph. */
    unsigned cursor;  /* How far the step has come on this node. */
    unsigned in_flight;
    uint16_t first_lft_top;   /* Before the unused blocks were written, which may have raised it. */
    uint16_t refused_mft_top; /* While that Set is repeated without it. */
    bool is_parked, is_new, has_pkey_work;
    bool is_listed, is_dirty;     /* In `dirty`; and for more than its tables. */
    bool is_settled, is_in_focus; /* See focus.h. */
    bool is_dark; /* A switch with no Active link or no table in effect: no traffic can depend on its tables. */

    PortNotes ports[];
} NodeNotes;

typedef struct {
    /* Queues the nodes to visit. */
    void (*begin)(Sm *sm);
    /* Sends a few SMPs. True if the node needs another visit. */
    bool (*visit)(Sm *sm, Node *node);
    /* `answer` is NULL if the SMP failed. */
    void (*answered)(Sm *sm, Port *port, const Smp *request, const SmpData *answer);
    /* When all is answered. If it queues more nodes or SMPs, it is called again after those. */
    void (*drained)(Sm *sm);
} Step;

/* The fabric as route/ sees it. */
typedef struct {
    RouteGraph graph;
    Node **switches;
    Port **ends;
    const RoutePlace *order;
    struct Unicast *unicast; /* What outlasts a plan: see layout.h. */
} Layout;

typedef struct {
    bool asks_every_switch; /* For PortStateChange. Otherwise only what is marked is read. */
    bool reads_everything;
    bool is_second_look;
    bool has_trusted_too_soon; /* A switch that was passed on trust has turned out to have lost a link. */
    unsigned fresh_starts;
    bool tries_every_way; /* To a switch with news, since the first was down. */
    bool retries;         /* Links that were left out are tried again. */
} SurveyScope;

typedef enum { TIMER_RETRY, TIMER_QUARANTINE, TIMER_TRAINING, TIMER_TRAPS, TIMER_SWEEP, TIMER_AUDIT, TIMERS } Timer;

typedef struct MKeys MKeys;

struct Sm {
    Vl15 *vl15;
    SmHooks hooks;
    uint64_t port_guid, fence_token;
    SmDuty duty;
    bool has_started; /* On this duty. Until then the Fabric follows the views. */
    bool has_new_port;
    int64_t now_ms;

    DbView *view;        /* The newest. */
    DbView *fabric_view; /* What `fabric` was decoded from. A master's nodes run ahead of it. */
    DbView *policy_view; /* What `policy` and `member_guids` were decoded from. They hold still during a job. */
    Fabric *fabric;
    Policy policy;
    GArray *member_guids;
    Port *self;
    MKeys *m_keys;
    Errands errands;
    FabricReport *report;  /* The last that was sent, or NULL. */
    FabricReport *preview; /* What an observer has found so far. */

    /* The job in hand. */
    const Step *const *job, *const *step;
    GQueue queue;
    DbBatch *batch;
    unsigned window;
    bool is_committing, has_failures, has_slept;
    bool is_cut_short;   /* It only waits for the answers that are due. */
    unsigned cuts_short; /* Of sweeps, in a row. */
    uint64_t sets, completions, steps_begun;
    unsigned silences;
    bool needs_active_roads; /* See roads_review(). */
    int64_t started_ms;
    GArray *dirty; /* GUIDs of nodes whose records are out of date. */

    /* What the next jobs are for. */
    GArray *tenant_ports; /* GUIDs whose partitions have changed since the last plan. NULL: any. */
    bool wants_survey, wants_plan, wants_pkeys, wants_trees, wants_guids, wants_reregister;
    GArray *untold_ports; /* reregister.c's. */
    bool is_previewing;   /* A reroute, since the last sm_run(). */
    bool wants_knock, wants_report, has_urgent_news, is_audit_urgent, is_audit_due;
    bool replans_ports; /* Keys and QoS are planned for all, and not only for the nodes that changed. */
    SurveyScope wanted_scope;
    uint8_t stale_mlids[MFT_MAX_BLOCKS * MFT_BLOCK_MLIDS / 8];
    int64_t due_ms[TIMERS], retry_wait_ms;
    void *guids;       /* guids.c's. */
    GArray *unaudited; /* Node GUIDs. */

    /* The survey. */
    SurveyScope scope;
    uint64_t survey, surveys_done;
    bool has_suspects;
    bool is_scouted;  /* The last survey was a scout's, and nothing has been written since. */
    bool is_surveyed; /* The last survey got past this member's own cable. */
    GArray *doubts;
    GTree *quarantines;
    struct Resets *resets;
    GPtrArray *unsettled; /* The nodes whose ports the sweep looks at: see focus.h. */
    uint16_t settled_sm_lid;
    uint8_t absent_lids[(LID_UNICAST_LAST + 1) / 8]; /* vendor_features.c's. */
    bool has_foreign_tables;                         /* Another manager has written to the switches. */

    /* The plan. */
    RouteHints hints;
    Layout *layout;
    RouteWaves *waves;
    GPtrArray *pkey_nodes; /* Those with a P_Key table to write. */
    uint64_t sweep_number, written_revision;
    uint16_t lft_top;
    unsigned mft_blocks;
    unsigned wave;
    bool is_up, has_lost_switch, opens_trunks_last, changes_live_routes;
    bool has_pkey_shortfall, is_blocked, reported_isolation;

    int64_t refusal_logged_ms, trap_logged_ms;
    GHashTable *trap_sources;
};

NodeNotes *node_notes_new(Node *node);

/* What hangs from the notes is freed when a job ends. No node is removed while it has any. */
static inline NodeNotes *node_notes(Node *node)
{
    return node->notes ? node->notes : node_notes_new(node);
}

static inline PortNotes *port_notes(Port *port)
{
    return &node_notes(port->node)->ports[port->number];
}

/* The port that answers for this one: itself, or its switch's port 0. */
static inline Port *agent_of(Port *port)
{
    return port->node->sw ? port->node->ports : port;
}

static inline bool is_mute(Port *port)
{
    return node_notes(port->node)->ports[port->node->sw ? 0 : port->number].is_mute;
}

static inline bool is_members_port(const Sm *sm, const Port *port)
{
    for (unsigned i = 0; i < sm->member_guids->len; i++)
        if (g_array_index(sm->member_guids, uint64_t, i) == port->guid)
            return true;
    return false;
}

void touch(Sm *sm, Node *node);        /* Its records must be stored again. */
void touch_tables(Sm *sm, Node *node); /* Only the record of the blocks that it holds. */

/* For steps. */
void step_queue(Sm *sm, Node *node);
void step_queue_nodes(Sm *sm);
void step_queue_unsettled(Sm *sm);
void step_queue_switches(Sm *sm);
/* The port of `node` for this visit, or NULL after the last. */
Port *step_next_port(Node *node);
void step_get(Sm *sm, Port *port, uint16_t attribute, uint32_t modifier);
void step_set(Sm *sm, Port *port, uint16_t attribute, uint32_t modifier, const SmpData *data);
/* Asks for NodeInfo at the far end of `port`'s cable, or with no port at hop 0. False if that is too far. */
bool step_probe(Sm *sm, Port *port);

void job_note_time(Sm *sm, int64_t now_ms);
/* The process was paused, or the sweep has run for long and there is news that it does not know. */
bool sweep_is_outdated(const Sm *sm);
void job_start(Sm *sm, const Step *const *steps); /* The list ends with NULL. */
void job_advance(Sm *sm);                         /* As far as it can without waiting. */
void job_skip_to(Sm *sm, const Step *step);       /* From `drained`. NULL ends the job. */
void job_cut_short(Sm *sm);                       /* It goes on with step_finish. */
void job_abandon(Sm *sm);
