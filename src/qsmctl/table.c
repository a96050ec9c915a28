#include "qsmctl/table.h"

#include <libsmartcols.h>
#include <stdlib.h>

#include "base/text.h"
#include "qsmctl/result.h"

static char *cell_text(const json_t *value)
{
    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    return text_printable(json_string_length(value) ? json_string_value(value) : "-");
}

void table_print(const json_t *rows, const char *const *keys)
{
    struct libscols_table *table = scols_new_table();
    char *text = NULL;

    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(table, "  ");
    for (size_t column = 0; keys[column]; column++) {
        g_autofree char *title = g_ascii_strup(keys[column], -1);

        scols_table_new_column(table, title, 0, 0);
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct libscols_line *line = scols_table_new_line(table, NULL);

        for (size_t column = 0; keys[column]; column++) {
            g_autofree char *cell = cell_text(json_object_get(json_array_get(rows, i), keys[column]));

            scols_line_set_data(line, column, cell);
        }
    }
    if (scols_print_table_to_string(table, &text) == 0 && text) {
        g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

        for (char **line = lines; *line; line++)
            print_styled_line(line == lines ? STYLE_BOLD : STYLE_PLAIN, g_strchomp(*line));
    }
    free(text);
    scols_unref_table(table);
}
