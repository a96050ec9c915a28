/* A libFuzzer target for the readers of OpenSM's files. The first byte picks the reader. Besides crashes, it finds an
 * error that is not one line, and a file whose export means something else than the file did. */
#include <string.h>

#include "config/guid_table.h"
#include "config/option_text.h"
#include "config/partitions.h"
#include "config/partitions_text.h"
#include "config/policy_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *rewrite_options(GBytes *text, GError **error)
{
    g_autoptr(Options) options = options_parse_text("f", text, error);

    return options ? fabric_options_format(&options->fabric) : NULL;
}

static char *rewrite_partitions(GBytes *text, GError **error)
{
    g_autoptr(GPtrArray) partitions = partitions_parse("f", text, error);

    return partitions ? partitions_format(partitions, NULL) : NULL;
}

static void check_round_trip(char *(*rewrite)(GBytes *text, GError **error), GBytes *text, GError **error)
{
    g_autofree char *once = rewrite(text, error);

    if (!once)
        return;
    g_autoptr(GBytes) written = g_bytes_new(once, strlen(once));
    g_autofree char *twice = rewrite(written, NULL);

    g_assert_cmpstr(once, ==, twice);
}

static void read_words(GBytes *text, GError **error)
{
    g_autofree char *word =
        g_strndup(g_bytes_get_size(text) ? g_bytes_get_data(text, NULL) : "", g_bytes_get_size(text));
    g_autoptr(Partition) partition = partitions_parse_heading(word, 1, &(Membership){MEMBERSHIP_FULL}, error);

    g_assert_true(partition || *error);
    partitions_parse_port(word, &(PortMention){0}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    g_autoptr(GBytes) text = g_bytes_new(data + 1, size - 1);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;

    if (data[0] == 'F')
        check_round_trip(rewrite_options, text, &error);
    else if (data[0] == 'P')
        check_round_trip(rewrite_partitions, text, &error);
    else if (data[0] == 'Y')
        policy_files_check_qos("f", text, &error);
    else if (data[0] == 'G')
        g_array_unref(guid_table_parse("f", text, 2, UINT16_MAX, warnings));
    else if (data[0] == 'W')
        read_words(text, &error);
    g_assert_true(!error || (!strchr(error->message, '\n') && g_utf8_validate(error->message, -1, NULL)));
    return 0;
}
