/* config/qos_words.h: the words, numbers and lists of a qos-policy.conf. Private to config/. */
#pragma once
#include "config/scanner.h"

/* Letters, digits and dashes, in lower case. It may be empty. */
void qos_read_keyword(Scanner *scanner, Word *word);
/* Text up to the end of the line or, in a list, a comma. Quotes protect any character but a line's end. */
bool qos_read_text(Scanner *scanner, bool is_in_list, Word *word);
bool qos_expect(Scanner *scanner, char delimiter, const char *after);
void qos_skip_line(Scanner *scanner);

/* `what` names the thing in a message. */
bool qos_read_number(Scanner *scanner, const char *what, uint64_t min, uint64_t max, uint64_t *value);

typedef struct {
    const char *what;
    uint64_t max;
    uint64_t mask, base; /* Each number counts as (number & mask) + base. */
} QosNumbers;

extern const QosNumbers qos_pkeys, qos_guids, qos_service_ids;

/* Adds a list such as "1, 4-6" to `ranges`, unsorted. */
bool qos_read_ranges(Scanner *scanner, const QosNumbers *numbers, GArray *ranges);
