/* An honoured option's value, from text and back. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "config/number.h"
#include "config/option_table.h"

enum { LAST_DATA_VL = 14, DROP_VL = 15 };

static const char *const booleans[] = {"FALSE", "TRUE", NULL};
static const char *const enforcements[] = {"off", "in", "out", "both", NULL};

static int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

static bool parse_byte(char *text, uint8_t max, uint8_t *byte)
{
    uint64_t value = 0;
    bool is_valid = number_parse(g_strstrip(text), 10, 0, max, &value);

    *byte = (uint8_t)value;
    return is_valid;
}

/* A comma may follow the last item. */
static char **split_list(const char *text, unsigned max)
{
    char **items = g_strsplit(g_str_equal(text, OPTION_UNSET) ? "" : text, ",", (int)max + 1);
    unsigned count = g_strv_length(items);

    if (count && !*items[count - 1])
        g_clear_pointer(&items[count - 1], g_free);
    return items;
}

static bool parse_weights(const char *text, VlWeights *weights, GError **error)
{
    g_auto(GStrv) items = split_list(text, VL_ARBITRATION_ENTRIES);

    *weights = (VlWeights){0};
    for (char **item = items; *item; item++, weights->count++) {
        g_auto(GStrv) pair = g_strsplit(*item, ":", 2);

        if (weights->count == VL_ARBITRATION_ENTRIES)
            return error_set(error, "the list is too long; give at most %d pairs", VL_ARBITRATION_ENTRIES);
        if (g_strv_length(pair) != 2 || !parse_byte(pair[0], LAST_DATA_VL, &weights->entries[weights->count].vl) ||
            !parse_byte(pair[1], UINT8_MAX, &weights->entries[weights->count].weight))
            return error_set(error, "\"%.40s\" is not allowed; write VL:WEIGHT up to 14:255, as in 0:64,1:128", *item);
    }
    return true;
}

static bool parse_lanes(const char *text, SlToVl *lanes, GError **error)
{
    g_auto(GStrv) items = split_list(text, SERVICE_LEVELS);

    *lanes = (SlToVl){0};
    for (char **item = items; *item; item++, lanes->count++) {
        if (lanes->count == SERVICE_LEVELS)
            return error_set(error, "the list is too long; give at most %d lanes", SERVICE_LEVELS);
        if (!parse_byte(*item, DROP_VL, &lanes->vls[lanes->count]))
            return error_set(error, "\"%.40s\" is not allowed; list lanes from 0 to 15, as in 0,1,2,3", *item);
    }
    return true;
}

/* As in NVIDIA's SM, 0 stands for no port. */
static bool parse_guids(const char *text, GuidList *list, GError **error)
{
    g_auto(GStrv) items = split_list(text, GUID_LIST_MAX);
    unsigned count = 0;

    *list = (GuidList){0};
    if (g_strv_length(items) > GUID_LIST_MAX)
        return error_set(error, "the list is too long; give at most %d GUIDs", GUID_LIST_MAX);
    for (char **item = items; *item; item++) {
        if (!number_parse(g_strstrip(*item), 10, 0, UINT64_MAX, &list->guids[count]))
            return error_set(error, "\"%.40s\" is not allowed; list port GUIDs, as in 0x2c903a1,0x2c903b1", *item);
        count += list->guids[count] != 0;
    }
    return true;
}

/* Where a key notes that it is "auto". NULL for one that cannot be. */
static bool *auto_flag(const Option *option, const void *holder)
{
    FabricOptions *options = (FabricOptions *)holder;

    if (option->kind != KIND_SECRET)
        return NULL;
    if (option->field == offsetof(FabricOptions, m_key))
        return &options->is_m_key_auto;
    return option->field == offsetof(FabricOptions, sm_key) ? &options->is_sm_key_auto : NULL;
}

static bool is_auto(const Option *option, const void *holder)
{
    return auto_flag(option, holder) && *auto_flag(option, holder);
}

static bool parse_number(const Option *option, const char *text, void *field, GError **error)
{
    uint64_t value = UINT32_MAX;

    if (!(option->kind == KIND_LIMIT && g_str_equal(text, "-1")) &&
        !number_parse(text, 10, option->min, option->max, &value))
        return error_set(error, "\"%.40s\" is not allowed; use a number from %u to %u%s", text, option->min,
                         option->max, number_hint(text));
    *(uint32_t *)field = (uint32_t)value;
    return true;
}

void *option_holder(const Option *option, Options *options)
{
    return option->scope == SCOPE_POLICY ? (void *)&options->fabric : options;
}

bool option_parse(const Option *option, const char *text, bool is_flag, void *holder, GError **error)
{
    void *field = G_STRUCT_MEMBER_P(holder, option->field);
    int word = find_word(option->kind == KIND_BOOLEAN ? booleans : enforcements, text);

    if (!*text)
        return error_set(error, "the value is empty; give %s, or leave the option out",
                         option->placeholder ? option->placeholder : "TRUE or FALSE");
    if (auto_flag(option, holder))
        *auto_flag(option, holder) = g_ascii_strcasecmp(text, "auto") == 0;
    if (is_auto(option, holder))
        text = option->fallback;
    switch (option->kind) {
    case KIND_NUMBER:
    case KIND_LIMIT:
        return parse_number(option, text, field, error);
    case KIND_HEX:
    case KIND_SECRET:
        return number_parse(text, is_flag ? 16 : 10, 0, UINT64_MAX, field) ||
               error_set(error, "\"%.40s\" is not allowed; use 0x and up to 16 hex digits, as in 0x0002c90300a1b2c3",
                         option->kind == KIND_SECRET ? "..." : text);
    case KIND_TEXT:
        g_free(*(char **)field);
        *(char **)field = g_str_equal(text, OPTION_UNSET) ? NULL : g_strdup(text);
        return true;
    case KIND_BOOLEAN:
        *(bool *)field = word > 0;
        return word >= 0 || error_set(error, "\"%.40s\" is not allowed; use TRUE or FALSE", text);
    case KIND_ENFORCE:
        *(uint32_t *)field = word < 0 ? ENFORCE_BOTH : (uint32_t)word;
        return word >= 0 || error_set(error, "\"%.40s\" is not allowed; use both, in, out or off", text);
    case KIND_WEIGHTS:
        return parse_weights(text, field, error);
    case KIND_LANES:
        return parse_lanes(text, field, error);
    case KIND_GUIDS:
        return parse_guids(text, field, error);
    default:
        g_assert_not_reached();
    }
}

static char *format_list(OptionKind kind, const void *field)
{
    const VlWeights *weights = field;
    const SlToVl *lanes = field;
    const GuidList *list = field;
    g_autoptr(GString) text = g_string_new(NULL);

    for (unsigned i = 0; kind == KIND_WEIGHTS && i < weights->count; i++)
        g_string_append_printf(text, ",%u:%u", weights->entries[i].vl, weights->entries[i].weight);
    for (unsigned i = 0; kind == KIND_LANES && i < lanes->count; i++)
        g_string_append_printf(text, ",%u", lanes->vls[i]);
    for (unsigned i = 0; kind == KIND_GUIDS && i < GUID_LIST_MAX && list->guids[i]; i++)
        g_string_append_printf(text, ",0x%016" PRIx64, list->guids[i]);
    return g_strdup(text->len ? text->str + 1 : OPTION_UNSET);
}

char *option_format(const Option *option, const void *holder)
{
    const void *field = G_STRUCT_MEMBER_P(holder, option->field);

    if (is_auto(option, holder))
        return g_strdup("auto");
    switch (option->kind) {
    case KIND_NUMBER:
    case KIND_LIMIT:
        return g_strdup_printf("%" PRId32, *(const int32_t *)field);
    case KIND_HEX:
    case KIND_SECRET:
        return g_strdup_printf("0x%016" PRIx64, *(const uint64_t *)field);
    case KIND_TEXT:
        return g_strdup(*(char *const *)field ? *(char *const *)field : OPTION_UNSET);
    case KIND_BOOLEAN:
        return g_strdup(booleans[*(const bool *)field]);
    case KIND_ENFORCE:
        return g_strdup(enforcements[*(const uint32_t *)field]);
    default:
        return format_list(option->kind, field);
    }
}

char *option_show(const Option *option, const void *holder)
{
    if (option->kind != KIND_SECRET || is_auto(option, holder))
        return option_format(option, holder);
    return g_strdup(G_STRUCT_MEMBER(uint64_t, holder, option->field) ? "(hidden)" : "(none)");
}

bool option_is_equal(const Option *option, const void *holder, const void *other_holder)
{
    g_autofree char *one = option_format(option, holder), *other = option_format(option, other_holder);

    return g_str_equal(one, other);
}
