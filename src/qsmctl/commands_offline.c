/* The commands that need no daemon. */
#include <stdlib.h>

#include "peer/key.h"
#include "qsmctl/commands.h"

static Result run_keygen(const Invocation *invocation)
{
    const char *path = invocation->request->operands[0];
    g_autoptr(GError) error = NULL;

    if (!cluster_key_create(path, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return result_new(EXIT_SUCCESS, "Wrote a new cluster key to %s. Copy it to every member, and keep it secret.",
                      path);
}

const Command offline_commands[] = {
    {"keygen", "FILE", 60, run_keygen, NULL, "Make a cluster key; needs no daemon", "keygen cluster.key"},
    {0},
};
