/* qsmctl/status.h: the answer to `status`, for a person: the verdict first, then the evidence. */
#pragma once
#include "qsmctl/result.h"

void status_print(const Result *result);
