#include "config/guid_table.h"

#include "config/number.h"
#include "config/scanner.h"

static bool read_number(Scanner *scanner, uint64_t min, uint64_t max, uint64_t *value)
{
    g_autofree char *text = scanner_field(scanner, false);

    return number_parse(text, 10, min, max, value);
}

static bool read_row(Scanner *scanner, unsigned values, uint64_t max, GuidRow *row)
{
    bool is_valid = read_number(scanner, 1, UINT64_MAX, &row->guid);

    for (unsigned i = 0; i < values; i++)
        is_valid &= read_number(scanner, 0, max, &row->values[i]);

    g_autofree char *rest = scanner_field(scanner, true);

    return is_valid && !*rest;
}

GArray *guid_table_parse(const char *name, GBytes *text, unsigned values, uint64_t max, GPtrArray *warnings)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(GuidRow));
    g_autoptr(GError) error = NULL;
    const char *first_bad = NULL;
    unsigned bad = 0;
    Scanner scanner;

    if (!scanner_start(&scanner, name, text, &error)) {
        g_ptr_array_add(warnings, g_strdup(error->message));
        return rows;
    }
    for (scanner_skip(&scanner, "\n"); scanner_peek(&scanner); scanner_skip(&scanner, "\n")) {
        const char *at = scanner.at;
        GuidRow row = {0};

        if (read_row(&scanner, values, max, &row))
            g_array_append_val(rows, row);
        else if (bad++ == 0)
            first_bad = at;
    }
    if (bad) {
        scanner_fail(&scanner, first_bad, "this is not a GUID and %s, so it is left out (%u such lines in all)",
                     values == 1 ? "a key" : "two LIDs", bad);
        g_ptr_array_add(warnings, g_strdup(error->message));
    }
    return rows;
}
