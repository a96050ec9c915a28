/* config/scanner.h: the words of OpenSM's files, and errors that point at them. Private to config/. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { WORD_BYTES = 128 };

typedef struct {
    const char *name; /* Of the file. NULL for a word of a command line. */
    const char *start, *at, *end;
    GError **error;
} Scanner;

/* What stands between two delimiters, without the blanks around it. It may be empty. */
typedef struct {
    const char *at;
    char text[WORD_BYTES];
} Word;

/* WORD or WORD=WORD. */
typedef struct {
    Word key, value;
    bool has_value;
} Item;

bool scanner_start(Scanner *scanner, const char *name, GBytes *text, GError **error); /* False if it is not text. */
char *scanner_sentence(const Scanner *scanner, const char *at, const char *sentence); /* "NAME:LINE:COLUMN: ..." */
/* Sets "NAME:LINE:COLUMN: ..." for the place `at`, and returns false. */
bool scanner_fail(const Scanner *scanner, const char *at, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* These pass over blanks and comments. The end of any kind of line is '\n', and that of the file is '\0'. */
char scanner_peek(Scanner *scanner);
bool scanner_accept(Scanner *scanner, char delimiter);
void scanner_skip(Scanner *scanner, const char *delimiters);
bool scanner_item(Scanner *scanner, Item *item);
char *scanner_field(Scanner *scanner, bool takes_blanks); /* Up to a blank, or else the end of the line. */

/* `what` names the thing in a message. */
bool scanner_number(const Scanner *scanner, const Word *word, const char *what, uint32_t min, uint32_t max,
                    uint32_t *value);

/* The index of the keyword that `word` is, or is the start of and of no other, in any letter case. Otherwise -1. */
int keyword_find(const Word *word, const char *const *keywords, size_t count);
