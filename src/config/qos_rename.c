#include "config/qos_rename.h"

#include <inttypes.h>

#include "base/error.h"
#include "config/number.h"
#include "config/qos_policy.h"

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* Every list of GUIDs follows a keyword that ends in "-guid". The ends of a range are left alone. */
static GBytes *rewrite(const char *text, uint64_t old_guid, uint64_t new_guid)
{
    GString *result = g_string_new(NULL);
    bool is_in_list = false;
    char last_mark = 0;

    for (size_t length = 0; *text; text += length) {
        length = *text == '#' ? strcspn(text, "\r\n") : MAX(strspn(text, WORD_CHARACTERS), 1);
        g_autofree char *word = g_strndup(text, length);
        bool is_range = last_mark == '-' || text[length + strspn(text + length, " \t")] == '-';
        uint64_t number = 0;

        if (g_ascii_isalpha(*word))
            is_in_list = last_mark == '-' && g_ascii_strcasecmp(word, "guid") == 0;
        if (is_in_list && !is_range && number_parse(word, 10, old_guid, old_guid, &number))
            g_string_append_printf(result, "0x%016" PRIx64, new_guid);
        else
            g_string_append(result, word);
        if (!g_ascii_isspace(*word))
            last_mark = *word;
    }
    return g_string_free_to_bytes(result);
}

static bool lists(const QosGroup *group, uint64_t guid)
{
    for (unsigned i = 0; i < group->guids->len; i++) {
        QosRange range = g_array_index(group->guids, QosRange, i);

        if (range.first <= guid && guid <= range.last)
            return true;
    }
    return false;
}

GBytes *qos_rename_port(GBytes *text, uint64_t old_guid, uint64_t new_guid, GError **error)
{
    g_autofree char *written = g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    g_autoptr(GBytes) renamed = rewrite(written ? written : "", old_guid, new_guid);
    g_autoptr(QosPolicy) before = qos_policy_parse("the QoS policy", text, error);
    g_autoptr(QosPolicy) after = before ? qos_policy_parse("the QoS policy", renamed, error) : NULL;

    for (unsigned i = 0; after && i < after->groups->len; i++) {
        if (lists(before->groups->pdata[i], old_guid) != lists(after->groups->pdata[i], new_guid)) {
            error_set(error, "Refused: the QoS policy has only one of the two GUIDs in a range, or names the new one "
                             "already; change that with qsmctl policy apply -Y.");
            return NULL;
        }
    }
    return after ? g_steal_pointer(&renamed) : NULL;
}
