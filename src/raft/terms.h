/* raft/terms.h: the term of each entry in the log, which libraft tells nobody. No I/O; the shim owns it. */
#pragma once
#include <glib.h>
#include <raft.h>

GArray *terms_new(void);
void terms_note(GArray *terms, raft_index index, raft_term term); /* The log now ends with this entry. */
raft_term terms_find(const GArray *terms, raft_index index);      /* 0 before the first one noted. */
