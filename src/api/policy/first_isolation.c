#include "api/policy/first_isolation.h"

#include "api/policy/edit.h"
#include "ha/restart.h"
#include "ha/trust.h"

enum {
    RETURN_PATIENCE_MS = 2000, /* For a member that is restarting in place. */
    STORE_PATIENCE_MS = 5000,
    RETRY_MS = 500,
};

#define WITHOUT "without" /* An argument for each member that the operator promises to wipe. */

/* The members that keep an isolating policy from being safe. */
typedef struct {
    GString *reasons, *flags; /* Of those that the operator has not named. */
    GString *excused;         /* The others' names. */
} Hindrances;

static void hindrances_clear(Hindrances *hindrances)
{
    g_string_free(hindrances->reasons, TRUE);
    g_string_free(hindrances->flags, TRUE);
    g_string_free(hindrances->excused, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hindrances, hindrances_clear)

static bool is_excused(const Pb__Request *request, const char *name)
{
    for (size_t i = 0; i < request->n_arguments; i++)
        if (g_str_equal(request->arguments[i]->name, WITHOUT) && g_str_equal(request->arguments[i]->text, name))
            return true;
    return false;
}

static void add(Hindrances *hindrances, const Pb__Request *request, const char *name, const char *reason)
{
    if (is_excused(request, name)) {
        g_string_append_printf(hindrances->excused, "%s%s", hindrances->excused->len ? " and " : "", name);
        return;
    }
    g_string_append_printf(hindrances->reasons, "%s%s %s", hindrances->reasons->len ? ", and " : "", name, reason);
    g_string_append_printf(hindrances->flags, " --" WITHOUT " %s", name);
}

/* Lists each member that has not come as far as `needed`. */
static Hindrances find_hindrances(const Commands *commands, const Pb__Request *request, MemberTrust needed)
{
    const Pb__Mastership *record = role_record(commands->role);
    Hindrances hindrances = {g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};

    FOR_EACH_MEMBER (member, commands->cluster) {
        MemberTrust trust = role_member_trust(commands->role, member);

        if (trust < needed)
            add(&hindrances, request, commands->cluster->members[member].name,
                trust == MEMBER_SILENT ? "does not answer" : "cannot store it (see qsmctl status)");
    }
    for (size_t i = 0; i < record->n_trusting_outsiders; i++)
        add(&hindrances, request, record->trusting_outsiders[i], "was removed while it did not answer");
    return hindrances;
}

static char *explain(const Hindrances *hindrances)
{
    return g_strdup_printf("this is the first policy that isolates, so every member must store it, but %s. A member "
                           "that starts alone with the old policy would open the fabric. Bring it back, or add%s and "
                           "wipe its data folder before it starts again.",
                           hindrances->reasons->str, hindrances->flags->str);
}

char *first_isolation_refusal(const Commands *commands, const Pb__Request *request)
{
    if (!isolation_is_ahead(role_isolation(commands->role)))
        return NULL;
    g_auto(Hindrances) unable = find_hindrances(commands, request, MEMBER_TRUSTING);

    return unable.reasons->len ? explain(&unable) : NULL;
}

static GBytes *refuse(const Command *command, const Hindrances *hindrances)
{
    g_autofree char *why = explain(hindrances);

    json_object_set_new(command->edit->json, AWAITS_MEMBERS, json_true());
    if (g_str_equal(command->request->verb, VERB_OFFER))
        return edit_result_reply(
            command->edit, EXIT_REFUSED,
            "They are the first policy that isolates, so every member must store them, but %s. They are "
            "adopted once that is mended, or by qsmctl policy apply%s.",
            hindrances->reasons->str, hindrances->flags->str);
    return edit_result_reply(command->edit, EXIT_REFUSED, "Refused: %s", why);
}

static void edit_again(Commands *commands, Command *command, uint32_t prepared_round, const char *excused)
{
    g_clear_pointer(&command->edit, edit_result_free);
    g_free(command->isolating.must_wipe);
    command->isolating.must_wipe = *excused ? g_strdup(excused) : NULL;
    command_send_to_editor(commands, command, prepared_round);
}

/* Even a member that the operator has named gets its chance, if it can be expected to take it. */
static bool is_anyone_preparing(const Commands *commands)
{
    FOR_EACH_MEMBER (member, commands->cluster) {
        MemberTrust trust = role_member_trust(commands->role, member);

        if (trust == MEMBER_TRUSTING || trust == MEMBER_FOLLOWING)
            return true;
    }
    return false;
}

GBytes *first_isolation_advance(Commands *commands, Command *command)
{
    Isolating *isolating = &command->isolating;
    Isolation isolation = role_isolation(commands->role);

    if (role_holder(commands->role) != (int)commands->cluster->self)
        return reply_new(EXIT_NO_MASTER, NULL, MASTER_CHANGED);
    if (!isolation_is_ahead(isolation) && !command->is_overdue) { /* Another change came first. */
        edit_again(commands, command, 0, "");
        return NULL;
    }
    if (!isolating->has_begun)
        *isolating = (Isolating){.has_begun = true, .began_ms = commands->now_ms};
    int64_t waited_ms = commands->now_ms - isolating->began_ms;
    bool is_late = command->is_overdue || waited_ms >= STORE_PATIENCE_MS;
    g_auto(Hindrances) unable = find_hindrances(commands, command->request, MEMBER_TRUSTING);

    isolating->wants_announcement = !unable.reasons->len;
    if (unable.reasons->len)
        return is_late || waited_ms >= RETURN_PATIENCE_MS ? refuse(command, &unable) : NULL;
    if (isolation.stage != ISOLATION_ANNOUNCED || role_is_recording(commands->role) || command->is_overdue) {
        if (!command->is_overdue && (!is_late || role_has_quorum(commands->role)))
            return NULL;
        return reply_new(EXIT_REFUSED, NULL, "Refused: the members could not be told in time; see qsmctl status.");
    }
    if (is_anyone_preparing(commands) && !is_late)
        return NULL;
    g_auto(Hindrances) unprepared = find_hindrances(commands, command->request, MEMBER_PREPARED);

    if (unprepared.reasons->len)
        return refuse(command, &unprepared);
    edit_again(commands, command, isolation.round, unprepared.excused->str);
    return NULL;
}

/* NULL if the record is as it should be. An announcement that nobody waits for is called off, also a last master's. */
static const char *next_step(const Commands *commands)
{
    IsolationStage stage = role_isolation(commands->role).stage;
    bool is_wanted = false;

    for (const GList *link = commands->pending.head; link; link = link->next)
        is_wanted |= ((const Command *)link->data)->isolating.wants_announcement;
    if (stage == ISOLATION_UNJUDGED && role_format(commands->role) >= FORMAT_WITH_HOST_CARE &&
        db_get(role_committed_view(commands->role), DB_KEY(DB_POLICY, 0)))
        return VERB_JUDGE_ISOLATION;
    if (stage == ISOLATION_NEVER && is_wanted)
        return VERB_ANNOUNCE_ISOLATION;
    return stage == ISOLATION_ANNOUNCED && !is_wanted ? VERB_CALL_OFF_ISOLATION : NULL;
}

void first_isolation_run(Commands *commands)
{
    if (commands->isolation_edit || commands->now_ms < commands->isolation_rest_until_ms ||
        role_holder(commands->role) != (int)commands->cluster->self || !role_has_quorum(commands->role))
        return;
    const char *verb = next_step(commands);

    if (!verb)
        return;
    scoped_message Pb__Request *request = request_new(verb);
    g_autoptr(GBytes) packed = message_pack(&request->base);

    commands->isolation_edit = ++commands->last_id;
    commands->hooks.edit(commands->hooks.user, commands->isolation_edit, packed);
}

bool first_isolation_take_result(Commands *commands, const EditResult *result)
{
    if (result->id != commands->isolation_edit)
        return false;
    commands->isolation_edit = 0;
    if (result->status != EXIT_DONE)
        commands->isolation_rest_until_ms = commands->now_ms + RETRY_MS;
    return true;
}
