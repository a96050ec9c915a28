/* qsmctl/result.h: how a command ended, and the printing of it. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum { EXIT_NO_ANSWER = 3, EXIT_USAGE = 64 };

typedef struct {
    int exit_status;
    char *message;
    json_t *details; /* The daemon's object. NULL if the daemon did not answer. */
} Result;

Result result_new(int exit_status, const char *format, ...) G_GNUC_PRINTF(2, 3);
void result_clear(Result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

void print_line(FILE *stream, const char *text); /* Made printable: much of it comes from other hosts. */
void print_lines(const char *text);              /* Each of its lines likewise, on standard output. It may be NULL. */
void print_strings(const char *prefix, const json_t *strings);

void result_print_json(const Result *result);
void result_print_text(const Result *result); /* Its changes, if any, and then its message. */
void result_print_message(const Result *result);

/* The numbers are a terminal's codes. */
typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED = 31, STYLE_GREEN, STYLE_YELLOW } Style;

void print_styled_line(Style style, const char *text); /* Plain unless standard output is a terminal that wants it. */
