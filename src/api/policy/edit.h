/* api/policy/edit.h: one request in the editor's hands, and the verbs that it knows. Private to api/. */
#pragma once
#include "api/policy/editor.h"
#include "api/policy/offers.h"
#include "config/partitions.h"
#include "db/policy.h"
#include "model/fabric.h"

#define MASTER_CHANGED "The master changed meanwhile; run the command again."

/* What api/policy/first_isolation.c asks of the editor. */
#define VERB_JUDGE_ISOLATION "isolation judge"
#define VERB_ANNOUNCE_ISOLATION "isolation announce"
#define VERB_CALL_OFF_ISOLATION "isolation call-off"
#define PREPARED_ROUND "prepared-round" /* An argument: the announcement that the members have answered. */

typedef struct {
    const Pb__Request *request;
    const Policy *policy; /* As it is. */
    const Fabric *fabric;
    const GArray *member_guids;
    /* A change goes here, under the revision that there is. The editor checks, describes and numbers it. A verb
     * may give "changes" of its own, for what is no part of the policy. */
    DbBatch *batch;
    EditResult *result;
    GArray *former_names; /* FormerName. NULL until a verb needs them, and freed by the editor. */
} Edit;

typedef struct {
    const char *name;
    unsigned operands; /* The request has at least so many. */
    bool is_change;
    bool (*run)(Edit *edit, GError **error); /* False refuses it, and nothing changes. */
} EditVerb;

/* Each family is a file, and ends with a verb that has no name. */
extern const EditVerb partition_edits[], policy_edits[], port_edits[], isolation_edits[], upgrade_edits[];

const EditVerb *edit_verb_find(const Pb__Request *request); /* NULL if it is not the editor's. */
bool edit_verb_writes(const EditVerb *verb, const Pb__Request *request);
void edit_say(Edit *edit, const char *format, ...) G_GNUC_PRINTF(2, 3); /* Sets the result's message. */
void edit_give(Edit *edit, const char *key, json_t *value);             /* Adds to its JSON, and takes the value. */

/* An end port on the fabric, by any name that is its alone. The result tells the operator which one that was. */
const Port *edit_find_port(Edit *edit, const char *name, GError **error);
/* PORT[=MEMBERSHIP], where PORT is such a name, a class, or the GUID of a port that need not be there. */
bool edit_read_port(Edit *edit, const char *word, PortMention *mention, GError **error);
size_t port_operand_name_length(const char *word); /* Without the membership. */

/* Parses the text of a file into the batch. NULL is a file that does not exist. */
bool edit_put_file(DbBatch *batch, PolicyFile file, const char *name, GBytes *text, GError **error);
json_t *partition_summary_json(const Partition *partition);
bool edit_check_size(const Partition *partition, GError **error);
/* For every change, with the policy that it leads to. */
bool edit_guard_isolation(Edit *edit, const Policy *after, GError **error);
/* Weighs the files of the member that the request names. With `only_records`, none is adopted. */
bool edit_weigh_offer(Edit *edit, bool only_records, GError **error);
