/* qsmctl/table.h: an array of JSON objects, as a table for a person. */
#pragma once
#include <jansson.h>

/* `keys` ends with NULL. A column's title is its key in capitals. */
void table_print(const json_t *rows, const char *const *keys);
