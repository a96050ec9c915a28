#include "config/setting.h"

#include <string.h>

#include "base/error.h"
#include "config/option_text.h"

static const Option *find_honoured(const char *key)
{
    FOR_EACH_OPTION (option, honoured_options)
        if (option->key && g_ascii_strcasecmp(option->key, key) == 0)
            return option;
    return NULL;
}

const Option *setting_find(const char *key)
{
    const Option *option = find_honoured(key);

    return option && option->scope == SCOPE_POLICY ? option : NULL;
}

bool setting_change(FabricOptions *options, const char *key, const char *value, GError **error)
{
    const Option *option = find_honoured(key);
    g_autoptr(GError) cause = NULL;

    if (!option) /* A word that starts with a digit may be a secret in the wrong place. */
        return error_set(error, "\"%.40s\" is no option of the policy; qsmctl policy show lists them.",
                         g_ascii_isdigit(*key) ? "..." : key);
    if (option->scope != SCOPE_POLICY)
        return error_set(error, "%s is each member's own; change it in that member's file, and restart the member.",
                         option->key);
    return option_parse(option, value, false, options, &cause) ||
           error_set(error, "%s: %s.", option->key, cause->message);
}

bool settings_settle(FabricOptions *options, GError **error)
{
    g_autofree char *lines = fabric_options_format(options);
    g_autoptr(GBytes) text = g_bytes_new_static(lines, strlen(lines));
    g_autoptr(Options) settled = options_parse_text(NULL, text, error);

    if (settled)
        *options = settled->fabric;
    return settled != NULL;
}
