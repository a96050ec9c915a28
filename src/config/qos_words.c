#include "config/qos_words.h"

#include <inttypes.h>

#include "config/number.h"
#include "model/qos.h"

const QosNumbers qos_pkeys = {"P_Key", UINT16_MAX, PKEY_BASE, 0};
const QosNumbers qos_guids = {"port GUID", UINT64_MAX, UINT64_MAX, 0};
const QosNumbers qos_service_ids = {"ServiceID", UINT64_MAX, UINT64_MAX, 0};

static void read_token(Scanner *scanner, bool takes_dashes, Word *word)
{
    size_t length = 0;

    scanner_peek(scanner);
    word->at = scanner->at;
    while (scanner->at < scanner->end && length < WORD_BYTES - 1 &&
           (g_ascii_isalnum(*scanner->at) || *scanner->at == '_' || (takes_dashes && *scanner->at == '-')))
        word->text[length++] = g_ascii_tolower(*scanner->at++);
    word->text[length] = '\0';
}

void qos_read_keyword(Scanner *scanner, Word *word)
{
    read_token(scanner, true, word);
}

bool qos_read_text(Scanner *scanner, bool is_in_list, Word *word)
{
    size_t length = 0;
    bool is_quoted = false;

    scanner_peek(scanner);
    for (word->at = scanner->at; scanner->at < scanner->end && !strchr("\r\n", *scanner->at); scanner->at++) {
        if (!is_quoted && strchr(is_in_list ? "#," : "#", *scanner->at))
            break;
        if (*scanner->at == '"')
            is_quoted = !is_quoted;
        else if (length < WORD_BYTES - 1)
            word->text[length++] = *scanner->at;
        else if (!g_ascii_isspace(*scanner->at))
            return scanner_fail(scanner, word->at, "a name is longer than %d bytes; shorten it", WORD_BYTES - 1);
    }
    word->text[length] = '\0';
    if (is_quoted)
        return scanner_fail(scanner, word->at, "a quote is not closed; close it on the same line");
    return *g_strchomp(word->text) || scanner_fail(scanner, word->at, "a name is missing; write one here");
}

bool qos_expect(Scanner *scanner, char delimiter, const char *after)
{
    return scanner_accept(scanner, delimiter) ||
           scanner_fail(scanner, scanner->at, "no '%c' follows %s; write one here", delimiter, after);
}

void qos_skip_line(Scanner *scanner)
{
    while (scanner->at < scanner->end && !strchr("\r\n", *scanner->at))
        scanner->at++;
}

bool qos_read_number(Scanner *scanner, const char *what, uint64_t min, uint64_t max, uint64_t *value)
{
    Word word;

    read_token(scanner, false, &word);
    return number_parse(word.text, 10, min, max, value) ||
           scanner_fail(scanner, word.at,
                        max < 256 ? "\"%s\" is no valid %s; use a number from %" PRIu64 " to %" PRIu64 "%s"
                                  : "\"%s\" is no valid %s; use a number from %" PRIu64 " to %#" PRIx64 "%s",
                        word.text, what, min, max, number_hint(word.text));
}

bool qos_read_ranges(Scanner *scanner, const QosNumbers *numbers, GArray *ranges)
{
    do {
        uint64_t first = 0;

        scanner_skip(scanner, "\n");
        if (!qos_read_number(scanner, numbers->what, 0, numbers->max, &first))
            return false;
        uint64_t last = first;

        if (scanner_accept(scanner, '-') && !qos_read_number(scanner, numbers->what, 0, numbers->max, &last))
            return false;
        first = (first & numbers->mask) + numbers->base;
        last = (last & numbers->mask) + numbers->base;
        g_array_append_val(ranges, ((QosRange){MIN(first, last), MAX(first, last)}));
    } while (scanner_accept(scanner, ','));
    return true;
}
