#include "api/events/command_log.h"

#include "api/fabric/lister.h"
#include "api/policy/edit.h"
#include "config/setting.h"

enum { MAX_LOGGED_BYTES = 500 };

/* Other verbs ignore that argument, and are carried out. */
static bool is_dry_run(const Pb__Request *request)
{
    const EditVerb *edit = edit_verb_find(request);

    return request_text(request, "dry-run") &&
           (edit ? edit->is_change : g_strv_contains((const char *[]){"reroute", "lids import", NULL}, request->verb));
}

/* A verb that is not known here counts as a change, so that a new one is logged. */
bool audit_is_question(const Pb__Request *request)
{
    static const char *const questions[] = {
        "status",      "events",         "wait-up",        "ok-to-stop",     "restarted",
        "member list", "member removed", "path",           "verify",         "policy show",
        "policy diff", "policy history", "partition list", "partition show", VERB_PREVIEW_UPGRADE,
        NULL};

    return g_strv_contains(questions, request->verb) || lister_knows(request->verb) || is_dry_run(request);
}

/* A mistyped `policy set` may have a key in any place, so only what is known to be harmless is shown. */
static bool may_be_secret(const Pb__Request *request, size_t operand)
{
    if (!g_str_equal(request->verb, "policy set"))
        return false;
    const Option *option = setting_find(request->operands[operand - operand % 2]);

    return !option || (operand % 2 && option->kind == KIND_SECRET);
}

/* As it was typed, with the names of files and not their contents. */
static char *command_line(const Pb__Request *request)
{
    GString *line = g_string_new(request->verb);

    for (size_t i = 0; i < request->n_operands; i++)
        g_string_append_printf(line, " %s", may_be_secret(request, i) ? "(hidden)" : request->operands[i]);
    for (size_t i = 0; i < request->n_arguments; i++) {
        const Pb__Request__Argument *argument = request->arguments[i];

        if (!argument->data.len &&
            !g_strv_contains((const char *[]){"author", "time", OWN_FILES, NULL}, argument->name))
            g_string_append_printf(line, " -%s%s%s%s", strlen(argument->name) > 1 ? "-" : "", argument->name,
                                   *argument->text ? " " : "", argument->text);
    }
    if (line->len > MAX_LOGGED_BYTES)
        g_string_append(g_string_truncate(line, MAX_LOGGED_BYTES), "...");
    return g_strdelimit(g_string_free(line, FALSE), "\"", '\'');
}

json_t *command_log_note(const Pb__Request *request, uid_t uid)
{
    if (audit_is_question(request))
        return NULL;
    const char *given = request_text(request, "author");
    const EditVerb *edit = edit_verb_find(request);
    g_autofree char *line = command_line(request);
    g_autofree char *author = g_strdelimit(g_strndup(given ? given : "someone", MAX_LOGGED_BYTES), "\"", '\'');

    g_message("command received uid=%u by=\"%s\" command=\"%s\"", (unsigned)uid, author, line);
    /* A change of the policy is told by its revision. */
    return edit && edit->is_change ? NULL
                                   : event_new("command", "%s (uid %u) ran qsmctl %s", author, (unsigned)uid, line);
}
