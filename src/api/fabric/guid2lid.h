/* api/fabric/guid2lid.h: OpenSM's guid2lid on its way into the database. Pure functions. */
#pragma once
#include "command/reply.h"
#include "db/imports.h"

/* GuidLids. Bad lines are left out, and `warnings` gets a sentence about them. */
GArray *guid2lid_parse(const char *name, GBytes *text, GPtrArray *warnings);
/* The reply to `qsmctl lids import`, from what db_import_lids() made of `lids`. */
GBytes *guid2lid_reply(const GArray *lids, unsigned imported, const GArray *conflicts, bool is_dry_run);
