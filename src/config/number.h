/* config/number.h: numbers as OpenSM's flags and files write them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Hex after 0x, and otherwise in `base`, 10 or 16. False if it is no number, or out of range. Also false for a decimal
 * that a leading 0 makes ambiguous: OpenSM reads 010 as eight. */
bool number_parse(const char *text, unsigned base, uint64_t min, uint64_t max, uint64_t *value);

/* What to add to the advice about a number that was refused. Often empty. */
const char *number_hint(const char *text);
