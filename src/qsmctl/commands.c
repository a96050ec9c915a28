#include "qsmctl/commands.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/partitions.h"
#include "peer/key.h"
#include "qsmctl/client.h"
#include "qsmctl/status.h"

static Result ask(const Invocation *invocation, Pb__Request *request)
{
    return client_ask(invocation->socket, request, invocation->timeout_ms);
}

static Result run_keygen(const Invocation *invocation)
{
    g_autoptr(GError) error = NULL;

    if (!cluster_key_create(invocation->operand, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return result_new(EXIT_SUCCESS, "Wrote a new cluster key to %s. Copy it to every member, and keep it secret.",
                      invocation->operand);
}

static Result run_status(const Invocation *invocation)
{
    Pb__Request__Status status = PB__REQUEST__STATUS__INIT;
    Pb__Request request = PB__REQUEST__INIT;

    request.command_case = PB__REQUEST__COMMAND_STATUS;
    request.status = &status;
    return ask(invocation, &request);
}

static Result run_failover(const Invocation *invocation)
{
    Pb__Request__Failover failover = PB__REQUEST__FAILOVER__INIT;
    Pb__Request request = PB__REQUEST__INIT;

    if (invocation->to)
        failover.to = invocation->to;
    request.command_case = PB__REQUEST__COMMAND_FAILOVER;
    request.failover = &failover;
    return ask(invocation, &request);
}

static Result run_wait_up(const Invocation *invocation)
{
    Pb__Request__WaitUp wait_up = PB__REQUEST__WAIT_UP__INIT;
    Pb__Request request = PB__REQUEST__INIT;

    request.command_case = PB__REQUEST__COMMAND_WAIT_UP;
    request.wait_up = &wait_up;
    return client_keep_asking(invocation->socket, &request, invocation->timeout_ms);
}

static Result run_partition_apply(const Invocation *invocation)
{
    Pb__Request__Partitions apply = PB__REQUEST__PARTITIONS__INIT;
    Pb__Request request = PB__REQUEST__INIT;
    g_autoptr(GError) error = NULL;
    g_autofree char *name = text_printable(invocation->operand);
    g_autoptr(GBytes) text = partitions_read_file(invocation->operand, &error);
    g_autoptr(GPtrArray) partitions = text ? partitions_parse(name, text, &error) : NULL;

    if (!partitions)
        return result_new(EXIT_FAILURE, "%s", error->message);
    apply.file_name = name;
    apply.text.data = (uint8_t *)g_bytes_get_data(text, &apply.text.len);
    apply.dry_run = invocation->is_dry_run;
    request.command_case = PB__REQUEST__COMMAND_PARTITION_APPLY;
    request.partition_apply = &apply;
    return ask(invocation, &request);
}

static Result run_trace(const Invocation *invocation)
{
    Pb__Request__Trace trace = PB__REQUEST__TRACE__INIT;
    Pb__Request request = PB__REQUEST__INIT;

    trace.on = strcmp(invocation->operand, "on") == 0;
    if (!trace.on && strcmp(invocation->operand, "off") != 0)
        return result_new(EXIT_USAGE, "\"%s\" is neither on nor off; usage: qsmctl trace on|off", invocation->operand);
    request.command_case = PB__REQUEST__COMMAND_TRACE;
    request.trace = &trace;
    return ask(invocation, &request);
}

const Command commands[] = {
    {"status", NULL, 0, 5, run_status, status_print, "Show the members and the fabric", "status --json"},
    {"wait-up", NULL, 0, 300, run_wait_up, NULL, "Wait for the daemon, and until the subnet is up",
     "wait-up --timeout 60"},
    {"failover", NULL, TAKES_TO, 60, run_failover, NULL, "Move the master's role; returns when the new one serves",
     "failover --to sm2"},
    {"partition apply", "FILE", TAKES_DRY_RUN, 60, run_partition_apply, NULL,
     "Replace the partitions; returns when the fabric has them", "partition apply --dry-run partitions.conf"},
    {"trace", "on|off", 0, 60, run_trace, NULL, "Log every MAD of this member, with keys masked", "trace on"},
    {"keygen", "FILE", 0, 60, run_keygen, NULL, "Make a cluster key; needs no daemon", "keygen cluster.key"},
    {0},
};
