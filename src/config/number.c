#include "config/number.h"

#include <glib.h>

static bool looks_octal(const char *text)
{
    return text[0] == '0' && g_ascii_isdigit(text[1]);
}

bool number_parse(const char *text, unsigned base, uint64_t min, uint64_t max, uint64_t *value)
{
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    guint64 parsed = 0;

    if (!g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : base, min, max, &parsed, NULL))
        return false;
    *value = parsed;
    return base == 16 || !looks_octal(text) || parsed < 8;
}

const char *number_hint(const char *text)
{
    return looks_octal(text) ? ", in decimal without a leading 0 or in hex after 0x" : "";
}
