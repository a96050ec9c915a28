/* printing.h: partitions as a partitions.conf that states everything, so that tests can compare them as text. */
#pragma once
#include "model/policy.h"

char *print_partitions(const GPtrArray *partitions);
/* What the text means, printed; or the error's message. */
char *parse_and_print(const char *text, size_t size);
