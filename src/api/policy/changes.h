/* api/policy/changes.h: what a change does to the policy and to the ports, for the operator. Private to api/. */
#pragma once
#include "api/policy/edit.h"

json_t *changes_describe(const DbView *before, const DbView *after); /* An array of sentences, with no key in them. */
/* Lists in the result what happens to each port. False, naming a port, if its keys would not fit. */
bool changes_forecast(Edit *edit, const Policy *after, GError **error);
