/* api/policy/export.h: the database as the files that OpenSM reads. Pure functions. */
#pragma once
#include "command/reply.h"
#include "db/view.h"
#include "model/policy.h"

/* {"revision": N, "files": {NAME: TEXT}}. The texts hold the keys. */
json_t *export_files(const DbView *view);
char *export_qos_policy(const Policy *policy); /* Its text, or NULL. */
