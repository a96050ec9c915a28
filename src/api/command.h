/* api/command.h: a request on its way, and the verbs that move it on. Private to api/. */
#pragma once
#include "api/commands.h"
#include "api/fabric/fault_board.h"
#include "command/request.h"

enum { NOBODY = -1 };
enum { FORWARD_GRACE_MS = 500 }; /* The word of the member that has the command says more than a timeout here. */

struct Commands {
    const Cluster *cluster;
    Role *role;
    CommandHooks hooks;
    GQueue pending;
    uint64_t last_id;
    int64_t now_ms;
    FabricReport *report;
    FaultBoard *faults;
    uint64_t isolation_edit; /* The id of the edit that api/policy/first_isolation.c has under way, or 0. */
    int64_t isolation_rest_until_ms;
    bool has_delegated; /* A step was begun or ended during this pass over the commands. */
};

/* Of the first change that isolates. */
typedef struct {
    bool has_begun, wants_announcement;
    int64_t began_ms;
    char *must_wipe; /* The members that it goes ahead without, or NULL. */
} Isolating;

/* See api/cluster/replacement.h. */
typedef enum { REPLACEMENT_CHECK, REPLACEMENT_REMOVE, REPLACEMENT_AWAIT_VACANCY, REPLACEMENT_ADD } ReplacementStep;

typedef struct {
    ReplacementStep step;
    bool awaits_answer, may_have_changed;
} Replacement;

/* See api/confirmation.h. */
typedef struct {
    bool is_awaited;
    int64_t asked_ms;
} Confirmation;

typedef struct {
    uint64_t id;
    Pb__Request *request;
    int64_t deadline_ms, rest_until_ms;
    bool is_overdue;
    int from_member;  /* That forwarded it, or NOBODY. */
    uint64_t client;  /* Or that member's id for it. 0 for this member's own offer. */
    int forwarded_to; /* Or NOBODY. */
    uint64_t step_of; /* The id of the command that has delegated this one, or 0. */
    bool has_begun, outlives_client;
    bool follows_apply;  /* An offer of the files as they were when a command applied some. */
    bool awaits_members; /* An offer that was refused until every member can store it. */
    uint64_t epoch;      /* When it began. */
    Acknowledgement acknowledgement;
    EditResult *edit;
    Isolating isolating;
    Confirmation confirmation;
    Replacement replacement;
    GBytes *answer; /* The inquirer's, or that of a delegated step. */
} Command;

typedef struct {
    const char *name;
    unsigned operands; /* The request has at least so many. */
    /* Returns the reply, or NULL to be called again when anything changes. An overdue command must get a reply. */
    GBytes *(*advance)(Commands *commands, Command *command);
} Verb;

/* Each family is a file, and ends with a verb that has no name. verbs.c lists the families. */
extern const Verb role_verbs[], fault_verbs[], upgrade_verbs[], member_verbs[], fabric_verbs[], watch_verbs[];

GBytes *verb_advance(Commands *commands, Command *command);
GBytes *editor_verb_advance(Commands *commands, Command *command); /* For the verbs of api/policy/edit.h. */
void command_send_to_editor(Commands *commands, Command *command, uint32_t prepared_round);
GBytes *reply_no_master(const Commands *commands);
GBytes *reply_no_such_member(const char *name);
GBytes *reply_unknown_if_overdue(const Command *command);
/* For what the holder of the claim records. True if that is this member and it may; otherwise `reply` may be set. */
bool command_is_for_holder(Commands *commands, Command *command, GBytes **reply);
int64_t command_waited_ms(const Commands *commands, const Command *command);
bool has_undrained_successor(const Commands *commands, int member);
/* Takes the request, and runs it as a command of its own. Its reply becomes the `answer` of `command`. */
void command_delegate(Commands *commands, const Command *command, Pb__Request *request);
bool command_is_member(const Commands *commands, const ClusterMember *member); /* At that address, and staying. */
void commands_send(void *commands, unsigned member, const Pb__Forward *forward);
void command_forward(Commands *commands, Command *command, int member);
