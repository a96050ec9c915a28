#include "config/scanner.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "config/number.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

bool scanner_start(Scanner *scanner, const char *name, GBytes *text, GError **error)
{
    size_t size = g_bytes_get_size(text);
    const char *start = size ? g_bytes_get_data(text, NULL) : "";
    const char *zero = memchr(start, '\0', size);
    size_t mark = size >= 3 && memcmp(start, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;

    *scanner = (Scanner){.name = name, .start = start + mark, .at = start + mark, .end = start + size, .error = error};
    return !zero || scanner_fail(scanner, zero, "a zero byte: the file is UTF-16 or not text; save it as UTF-8");
}

char *scanner_sentence(const Scanner *scanner, const char *at, const char *sentence)
{
    unsigned line = 1, column = 1;

    for (const char *byte = scanner->start; byte < at; byte++) {
        bool is_lone_return = *byte == '\r' && (byte + 1 == scanner->end || byte[1] != '\n');

        if (*byte == '\n' || is_lone_return) {
            line++;
            column = 1;
        } else {
            column += (*byte & 0xc0) != 0x80; /* Characters, not bytes. */
        }
    }
    g_autofree char *message =
        scanner->name ? g_strdup_printf("%s:%u:%u: %s", scanner->name, line, column, sentence) : g_strdup(sentence);

    return text_printable(message);
}

bool scanner_fail(const Scanner *scanner, const char *at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = scanner_sentence(scanner, at, cause);

    return error_set(scanner->error, "%s", shown);
}

static void advance_to(Scanner *scanner, const char *stops)
{
    while (scanner->at < scanner->end && !strchr(stops, *scanner->at))
        scanner->at++;
}

/* The bytes of the blank at `at`, or 0. Text that was copied from a web page has no-break spaces. */
static size_t blank_size(const char *at, const char *end)
{
    if (end - at >= 2 && memcmp(at, NO_BREAK_SPACE, 2) == 0)
        return 2;
    return at < end && (*at == ' ' || *at == '\t');
}

char scanner_peek(Scanner *scanner)
{
    while (blank_size(scanner->at, scanner->end))
        scanner->at += blank_size(scanner->at, scanner->end);
    if (scanner->at < scanner->end && *scanner->at == '#')
        advance_to(scanner, "\r\n");
    if (scanner->at == scanner->end)
        return '\0';
    return *scanner->at == '\r' ? '\n' : *scanner->at;
}

bool scanner_accept(Scanner *scanner, char delimiter)
{
    bool is_next = scanner_peek(scanner) == delimiter;

    scanner->at += is_next;
    return is_next;
}

void scanner_skip(Scanner *scanner, const char *delimiters)
{
    for (char next = scanner_peek(scanner); next && strchr(delimiters, next); next = scanner_peek(scanner))
        scanner->at++;
}

static size_t trimmed_length(const char *start, const char *end)
{
    size_t length = 0;

    for (const char *at = start; at < end;) {
        size_t blank = blank_size(at, end);

        at += blank ? blank : 1;
        length = blank ? length : (size_t)(at - start);
    }
    return length;
}

char *scanner_field(Scanner *scanner, bool takes_blanks)
{
    scanner_peek(scanner);

    const char *start = scanner->at;

    while (scanner->at < scanner->end && !strchr("#\r\n", *scanner->at) &&
           (takes_blanks || !blank_size(scanner->at, scanner->end)))
        scanner->at++;
    return g_strndup(start, trimmed_length(start, scanner->at));
}

static bool read_word(Scanner *scanner, bool takes_colons, Word *word)
{
    scanner_peek(scanner);
    word->at = scanner->at;
    advance_to(scanner, takes_colons ? "=,;#\r\n" : "=,;#\r\n:");

    size_t length = trimmed_length(word->at, scanner->at);

    if (length >= WORD_BYTES)
        return scanner_fail(scanner, word->at,
                            "\"%.24s...\" is longer than %d bytes; shorten a name, or put commas between ports",
                            word->at, WORD_BYTES - 1);
    memcpy(word->text, word->at, length);
    word->text[length] = '\0';
    return true;
}

bool scanner_item(Scanner *scanner, Item *item)
{
    if (!read_word(scanner, false, &item->key))
        return false;
    item->has_value = scanner_accept(scanner, '=');
    item->value.at = scanner->at;
    item->value.text[0] = '\0';
    return !item->has_value || read_word(scanner, g_ascii_strcasecmp(item->key.text, "mgid") == 0, &item->value);
}

bool scanner_number(const Scanner *scanner, const Word *word, const char *what, uint32_t min, uint32_t max,
                    uint32_t *value)
{
    uint64_t parsed = 0;

    if (!number_parse(word->text, 10, min, max, &parsed))
        return scanner_fail(scanner, word->at,
                            max < 256 ? "\"%s\" is no valid %s; use a number from %u to %u%s"
                                      : "\"%s\" is no valid %s; use a number from %#x to %#x%s",
                            word->text, what, min, max, number_hint(word->text));
    *value = (uint32_t)parsed;
    return true;
}

int keyword_find(const Word *word, const char *const *keywords, size_t count)
{
    size_t length = strlen(word->text);
    int found = -1, matches = 0;

    for (size_t i = 0; i < count && length > 0; i++) {
        if (g_ascii_strncasecmp(word->text, keywords[i], length) != 0)
            continue;
        if (keywords[i][length] == '\0')
            return (int)i;
        found = (int)i;
        matches++;
    }
    return matches == 1 ? found : -1;
}
