/* api/fabric/lister.h: the commands that only read the database: listings and lookups. They take as long as the fabric
 * is large, so the control thread never runs them. Any other may, and callers take turns. */
#pragma once
#include "command/request.h"
#include "db/view.h"

#define NODE_NAME_MAP "node-name-map" /* An argument whose data replaces this host's own map. */

typedef struct Lister Lister;

Lister *lister_new(const char *map_path); /* As for node_names_of_host(). It must outlive the Lister. */
void lister_free(Lister *lister);

bool lister_knows(const char *verb);
GBytes *lister_answer(Lister *lister, DbView *view, const Pb__Request *request); /* A packed pb.Reply. */

/* For the commands that name ports and go to the master: puts GUIDs in place of the names in this host's map. */
bool lister_translates(const Pb__Request *request);
GBytes *lister_translate(Lister *lister, DbView *view, Pb__Request *request); /* A refusal, or NULL. */
