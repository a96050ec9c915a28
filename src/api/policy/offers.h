/* api/policy/offers.h: which file wins. Sites write the same files to every host and restart, so a reload applies only
 * what has changed in a member's file since the cluster last accepted it (api/policy/merge.h). A stale or vanished file
 * never undoes anything. Pure functions. */
#pragma once
#include "command/request.h"
#include "config/policy_files.h"
#include "db/view.h"

#define VERB_OFFER "reload"         /* The request of a member that has read its files. */
#define ONLY_RECORD "only-record"   /* An argument: the cluster is to know of the files, and not to adopt them. */
#define ONLY_COMPARE "only-compare" /* An argument: this dry run asks what differs, not whether it may be applied. */
#define OFFERED_BY "offered-by"     /* An argument: the member whose own files these are. */
#define OWN_FILES "own-files"       /* An argument that asks the daemon to read its files and attach them. */

Pb__Request *offers_new(const PolicyFiles *files, const char *member);
/* Adds the files to a request, with who sends them and when, unless it says so. `author` may be NULL. */
void offers_attach(Pb__Request *request, const PolicyFiles *files, const char *author);
bool offers_is_ordered_reload(const Pb__Request *request); /* `qsmctl reload`, for which an operator waits. */
bool offers_is_unattended(const Pb__Request *request);     /* The offer of a start or a SIGHUP. */
/* Whether the files, which have been parsed, also fit the database. Every start and every check asks this. */
bool offers_fit(const PolicyFiles *files, GError **error);

/* NULL if the files that this member last read agree with the policy. Otherwise a sentence that names them, and the
 * commands that resolve it. The caller frees it. */
char *offers_difference(const DbView *view, const char *member);
