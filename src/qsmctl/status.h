/* qsmctl/status.h: the answer to `status`, for a person: the verdict first, then the evidence. */
#pragma once
#include "qsmctl/commands.h"

Result status_run(const Invocation *invocation);
void status_print(const Result *result);
