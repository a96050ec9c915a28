/* The commands of an upgrade. The tool drives a roll, since every daemon restarts in the course of one. */
#include <stdlib.h>

#include "base/clock.h"
#include "qsmctl/client.h"
#include "qsmctl/commands.h"

enum { POLL_MS = 50 };

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

/* `name` NULL: the member that has the socket. */
static Result restart_member(const Invocation *invocation, const char *name)
{
    scoped_message Pb__Request *begin = request_new("restart"), *await = request_new("restarted");

    if (name)
        request_add_operand(begin, name);

    Result begun = client_ask(invocation->socket, begin, invocation->timeout_ms);

    if (begun.exit_status != EXIT_SUCCESS)
        return begun;
    request_add_operand(await, text_of(begun.details, "member"));
    request_add_operand(await, text_of(begun.details, "run"));
    if (json_is_true(json_object_get(begun.details, "was_up")))
        request_add(await, "was-up", "", NULL);
    result_clear(&begun);
    return client_keep_asking(invocation->socket, await, invocation->timeout_ms);
}

static Result run_restart(const Invocation *invocation)
{
    return restart_member(invocation, invocation->request->n_operands ? invocation->request->operands[0] : NULL);
}

/* The first healthy status, or the last when the time is up. */
static Result await_health(const Invocation *invocation, int64_t patience_ms)
{
    scoped_message Pb__Request *request = request_new("status");

    for (int64_t deadline_ms = clock_now_ms() + patience_ms;; g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND)) {
        Result status = client_ask(invocation->socket, request, invocation->timeout_ms);

        if (status.exit_status == EXIT_SUCCESS || clock_now_ms() >= deadline_ms)
            return status;
        result_clear(&status);
    }
}

/* The master may change during a roll, so each choice is made afresh. NULL when all are done. */
static const char *next_member(const json_t *status, const json_t *done)
{
    const json_t *members = json_object_get(status, "members");
    const char *master = text_of(status, "master");

    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *name = text_of(json_array_get(members, i), "name");

        if (!json_object_get(done, name) && !g_str_equal(name, master))
            return name;
    }
    return json_object_get(done, master) ? NULL : master;
}

static Result with_versions(Result result, json_t *versions)
{
    result.details = json_pack("{sO}", "restarted", versions);
    return result;
}

static Result run_roll(const Invocation *invocation)
{
    json_auto_t *versions = json_object();

    for (;;) {
        size_t done = json_object_size(versions);
        g_auto(Result) status = await_health(invocation, done ? invocation->timeout_ms : 0);

        if (status.exit_status != EXIT_SUCCESS)
            return with_versions(result_new(done || !status.details ? EXIT_NO_ANSWER : EXIT_FAILURE, "%s: %s",
                                            done ? "The roll stopped" : "Nothing was restarted", status.message),
                                 versions);
        const char *name = next_member(status.details, versions);

        if (!name)
            return with_versions(result_new(EXIT_SUCCESS, "Every member has restarted. %s", status.message), versions);
        g_auto(Result) step = restart_member(invocation, name);

        if (step.exit_status != EXIT_SUCCESS)
            return with_versions(result_new(step.exit_status, "The roll stopped at %s. %s", name, step.message),
                                 versions);
        json_object_set_new(versions, name, json_string(text_of(step.details, "version")));
        if (!invocation->wants_json) {
            print_line(stdout, step.message);
            fflush(stdout);
        }
    }
}

/* The changes are listed before they are made. If there is no list, finalizing itself says what is wrong. */
static Result run_finalize(const Invocation *invocation)
{
    scoped_message Pb__Request *request = request_new(VERB_PREVIEW_UPGRADE);

    if (request_text(invocation->request, "dry-run"))
        return client_ask(invocation->socket, request, invocation->timeout_ms);
    if (invocation->wants_json)
        return command_ask(invocation);
    g_auto(Result) preview = client_ask(invocation->socket, request, invocation->timeout_ms);

    if (preview.exit_status == EXIT_NO_ANSWER)
        return result_new(EXIT_NO_ANSWER, "%s", preview.message);
    print_strings("", json_object_get(preview.details, "changes"));
    fflush(stdout);

    Result result = command_ask(invocation);

    if (preview.exit_status == EXIT_SUCCESS)
        json_object_del(result.details, "changes");
    return result;
}

const Command upgrade_commands[] = {
    {"restart", "[NAME]", 60, run_restart, NULL, "Restart a member in place; returns when it is back", "restart"},
    {"upgrade roll", "", 60, run_roll, NULL, "Restart every member in place, the master last", "upgrade roll"},
    {"upgrade finalize", "[--dry-run]", 60, run_finalize, NULL,
     "List what the format of the version that all run changes, and let the cluster use it",
     "upgrade finalize --dry-run\nupgrade finalize"},
    {0},
};
