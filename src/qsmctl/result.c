#include "qsmctl/result.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

Result result_new(int exit_status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    Result result = {.exit_status = exit_status, .message = g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    return result;
}

void result_clear(Result *result)
{
    g_free(result->message);
    json_decref(result->details);
}

void print_line(FILE *stream, const char *text)
{
    g_autofree char *shown = text_printable(text);

    fprintf(stream, "%s\n", shown);
}

void print_styled_line(Style style, const char *text)
{
    const char *no_colour = g_getenv("NO_COLOR");
    g_autofree char *shown = text_printable(text);

    if (style && isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        printf("\033[%dm%s\033[0m\n", (int)style, shown);
    else
        puts(shown);
}

void print_lines(const char *text)
{
    for (const char *at = text; at && *at;) {
        size_t length = strcspn(at, "\n");
        g_autofree char *line = g_strndup(at, length);

        print_line(stdout, g_strchomp(g_strdelimit(line, "\t", ' ')));
        at += length + (at[length] != '\0');
    }
}

void print_strings(const char *prefix, const json_t *strings)
{
    for (size_t i = 0; i < json_array_size(strings); i++) {
        g_autofree char *line = g_strconcat(prefix, json_string_value(json_array_get(strings, i)), NULL);

        print_line(stdout, line);
    }
}

void result_print_json(const Result *result)
{
    json_auto_t *object = result->details ? json_copy(result->details) : json_object();
    g_autofree char *message = text_printable(result->message);

    json_object_set_new(object, "message", json_string(message));

    char *text = json_dumps(object, JSON_ENSURE_ASCII);

    print_line(stdout, text);
    free(text);
}

void result_print_text(const Result *result)
{
    print_strings("", json_object_get(result->details, "changes"));
    result_print_message(result);
}

void result_print_message(const Result *result)
{
    fflush(stdout);
    if (*result->message)
        print_line(result->exit_status == EXIT_SUCCESS ? stdout : stderr, result->message);
}
