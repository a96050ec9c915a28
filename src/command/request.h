/* command/request.h: an operator's request: a verb, its operands, and arguments by name. */
#pragma once
#include "base/message.h"
#include "proto/control.pb-c.h"

/* `upgrade finalize --dry-run`. It is a verb of its own, since an older qsmd would ignore the argument and finalize. */
#define VERB_PREVIEW_UPGRADE "upgrade preview"

Pb__Request *request_new(const char *verb); /* Hold it in a `scoped_message` variable. */
void request_add_operand(Pb__Request *request, const char *operand);
/* An option has its name without dashes, and "" as its text if it takes no value. `data` may be NULL. */
void request_add(Pb__Request *request, const char *name, const char *text, GBytes *data);

const char *request_text(const Pb__Request *request, const char *name); /* NULL if it was not given. */
GBytes *request_data(const Pb__Request *request, const char *name);     /* A copy, or NULL likewise. */
