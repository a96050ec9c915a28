/* The commands that show and change the policy. */
#include <stdlib.h>

#include "config/partitions.h"
#include "qsmctl/commands.h"

static Result run_partition_apply(const Invocation *invocation)
{
    const char *path = invocation->request->operands[0];
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = partitions_read_file(path, &error);
    g_autoptr(GPtrArray) partitions = text ? partitions_parse(path, text, &error) : NULL;

    if (!partitions)
        return result_new(EXIT_FAILURE, "%s", error->message);
    request_add(invocation->request, "partitions", path, text);
    return command_ask(invocation);
}

const Command policy_commands[] = {
    {"partition apply", "[--dry-run] FILE", 60, run_partition_apply, NULL,
     "Replace the partitions; returns when the fabric has them", "partition apply --dry-run partitions.conf"},
    {0},
};
