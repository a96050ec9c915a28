#include "api/confirmation.h"
#include "api/events/command_log.h"
#include "api/events/event_log.h"
#include "api/policy/first_isolation.h"
#include "api/policy/offers.h"
#include "base/clock.h"
#include "base/message.h"

enum { OFFER_TIMEOUT_MS = 3600 * 1000 };
enum { FORWARD_MAX_BYTES = 30 << 20 }; /* Less than a link between members takes. */

static void command_free(void *data)
{
    Command *command = data;

    message_clear(&command->request);
    g_clear_pointer(&command->edit, edit_result_free);
    g_bytes_unref(command->answer);
    g_free(command->isolating.must_wipe);
    g_free(command);
}

Commands *commands_new(const Cluster *cluster, Role *role, const CommandHooks *hooks)
{
    Commands *commands = g_new(Commands, 1);

    *commands = (Commands){.cluster = cluster, .role = role, .hooks = *hooks, .report = fabric_report_new()};
    commands->faults = fault_board_new(role, commands_send, commands);
    return commands;
}

void commands_free(Commands *commands)
{
    g_queue_clear_full(&commands->pending, command_free);
    fabric_report_unref(commands->report);
    fault_board_free(commands->faults);
    g_free(commands);
}

void commands_send(void *user, unsigned member, const Pb__Forward *forward)
{
    const Commands *commands = user;
    g_autoptr(GBytes) message = message_pack(&forward->base);

    commands->hooks.send(commands->hooks.user, member, message);
}

static void send_forward(Commands *commands, int member, uint64_t id, Pb__Request *request, Pb__Reply *reply)
{
    Pb__Forward forward = PB__FORWARD__INIT;

    forward.id = id;
    forward.request = request;
    forward.reply = reply;
    forward.wants_confirmation = request && !audit_is_question(request);
    commands_send(commands, (unsigned)member, &forward);
}

int64_t command_waited_ms(const Commands *commands, const Command *command)
{
    return commands->now_ms - (command->deadline_ms - command->request->timeout_ms);
}

void command_forward(Commands *commands, Command *command, int member)
{
    Pb__Request request = *command->request;

    request.timeout_ms = (uint32_t)MAX(command->deadline_ms - commands->now_ms, 0);
    command->forwarded_to = member;
    command->deadline_ms += FORWARD_GRACE_MS;
    send_forward(commands, member, command->id, &request, NULL);
}

/* False if the offer should be made again. */
static bool conclude_offer(Command *command, const Pb__Reply *reply)
{
    json_auto_t *details = json_loads(reply->json, 0, NULL);

    if (json_object_get(details, AWAITS_MEMBERS)) {
        if (!command->awaits_members)
            g_warning("files not adopted yet reason=\"%s\"", reply->message);
        command->awaits_members = true;
        return false;
    }
    if (reply->exit_status == EXIT_REFUSED)
        g_warning("files not adopted reason=\"%s\"", reply->message);
    else if (reply->exit_status == EXIT_DONE)
        g_debug("files accepted outcome=\"%s\"", reply->message);
    return reply->exit_status == EXIT_REFUSED || reply->exit_status == EXIT_DONE;
}

/* Takes the reply. */
static void finish(Commands *commands, Command *command, GBytes *bytes)
{
    if (command->from_member != NOBODY && g_bytes_get_size(bytes) > FORWARD_MAX_BYTES) {
        g_bytes_unref(bytes);
        bytes = reply_new(EXIT_UNKNOWN, NULL, "The answer is too large to pass on; run the command on the master.");
    }
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, bytes);
    bool is_over = true;

    commands->has_delegated |= command->step_of != 0;
    if (command->step_of)
        commands_answered(commands, command->step_of, bytes);
    else if (command->from_member != NOBODY)
        send_forward(commands, command->from_member, command->client, NULL, reply);
    else if (command->client)
        commands->hooks.reply(commands->hooks.user, command->client, bytes);
    else
        is_over = conclude_offer(command, reply);
    g_bytes_unref(bytes);
    if (is_over) {
        g_queue_remove(&commands->pending, command);
        command_free(command);
        return;
    }
    g_clear_pointer(&command->edit, edit_result_free);
    g_free(command->isolating.must_wipe);
    *command = (Command){.id = ++commands->last_id,
                         .request = command->request,
                         .awaits_members = command->awaits_members,
                         .follows_apply = command->follows_apply,
                         .rest_until_ms = commands->now_ms + FORWARD_GRACE_MS,
                         .deadline_ms = commands->now_ms + OFFER_TIMEOUT_MS,
                         .from_member = NOBODY,
                         .forwarded_to = NOBODY};
}

static Command *add(Commands *commands, int64_t now_ms, int from_member, uint64_t client, Pb__Request *request)
{
    Command *command = g_new(Command, 1);

    *command = (Command){.id = ++commands->last_id,
                         .request = request,
                         .deadline_ms = now_ms + request->timeout_ms,
                         .from_member = from_member,
                         .client = client,
                         .forwarded_to = NOBODY};
    g_queue_push_tail(&commands->pending, command);
    return command;
}

void command_delegate(Commands *commands, const Command *command, Pb__Request *request)
{
    request->timeout_ms = (uint32_t)(command->deadline_ms - commands->now_ms);

    Command *step = add(commands, commands->now_ms, NOBODY, command->client, request);

    step->step_of = command->id;
    step->outlives_client = true;
    commands->has_delegated = true;
}

static bool is_own_offer(const Command *command)
{
    return command->from_member == NOBODY && !command->client;
}

/* They have older files, so they are only put on record. */
static void supersede_offers(Commands *commands)
{
    for (GList *link = commands->pending.head; link; link = link->next) {
        Command *older = link->data;

        if (is_own_offer(older) && !request_text(older->request, ONLY_RECORD))
            request_add(older->request, ONLY_RECORD, "", NULL);
    }
}

void commands_submit(Commands *commands, int64_t now_ms, uint64_t client, GBytes *bytes)
{
    Pb__Request *request = message_unpack(&pb__request__descriptor, bytes);

    if (request && offers_is_ordered_reload(request) && !request_text(request, "dry-run"))
        supersede_offers(commands);
    if (request) {
        add(commands, now_ms, NOBODY, client, request);
        return;
    }
    g_autoptr(GBytes) reply = reply_new(EXIT_REFUSED, NULL, "That is no request of qsmctl's.");

    commands->hooks.reply(commands->hooks.user, client, reply);
}

static void drop(Commands *commands, GList *link)
{
    command_free(link->data);
    g_queue_delete_link(&commands->pending, link);
}

void commands_cancel(Commands *commands, uint64_t client)
{
    for (GList *link = commands->pending.head; link; link = link->next) {
        Command *command = link->data;

        if (command->from_member == NOBODY && command->client == client && !command->outlives_client) {
            drop(commands, link);
            return;
        }
    }
}

/* An offer takes over the purpose of those that wait. The oldest still goes first, to be put on record: without that, a
 * reload just after the start would pass for the files of a member that joins. The last one that follows an apply is
 * kept too: without it, a reload would pass for files that are behind the policy. */
void commands_offer_files(Commands *commands, int64_t now_ms, Pb__Request *offer, bool only_records)
{
    bool is_oldest = true, follows_apply = only_records;

    for (GList *link = commands->pending.head, *next; link; link = next) {
        Command *older = link->data;

        next = link->next;
        if (!is_own_offer(older))
            continue;
        if (!request_text(older->request, ONLY_RECORD)) {
            only_records = false;
            request_add(older->request, ONLY_RECORD, "", NULL);
        }
        if (!is_oldest && (follows_apply || !older->follows_apply))
            drop(commands, link);
        is_oldest = false;
    }
    if (only_records)
        request_add(offer, ONLY_RECORD, "", NULL);
    offer->timeout_ms = OFFER_TIMEOUT_MS;
    add(commands, now_ms, NOBODY, 0, offer)->follows_apply = follows_apply;
}

static Command *find(const Commands *commands, uint64_t id)
{
    for (GList *link = commands->pending.head; link; link = link->next)
        if (((Command *)link->data)->id == id)
            return link->data;
    return NULL;
}

void commands_receive(Commands *commands, int64_t now_ms, unsigned member, GBytes *message)
{
    scoped_message Pb__Forward *forward = message_unpack(&pb__forward__descriptor, message);
    Command *command = forward && forward->reply ? find(commands, forward->id) : NULL;

    commands->now_ms = now_ms;
    if (forward && forward->request) {
        command = add(commands, now_ms, (int)member, forward->id, g_steal_pointer(&forward->request));
        if (forward->wants_confirmation)
            confirmation_ask(commands, command);
    } else if (command && command->forwarded_to == (int)member) {
        finish(commands, command, message_pack(&forward->reply->base));
    } else if (forward) {
        confirmation_receive(commands, member, forward);
        fault_board_receive(commands->faults, member, forward);
    }
}

static GBytes *no_answer(const Commands *commands, int member)
{
    return reply_new(EXIT_UNKNOWN, NULL, "%s did not answer, so it may or may not be done; see qsmctl status.",
                     commands->cluster->members[member].name);
}

void commands_link_lost(Commands *commands, unsigned member)
{
    for (GList *link = commands->pending.head, *next; link; link = next) {
        Command *command = link->data;

        next = link->next;
        if (command->forwarded_to == (int)member) {
            finish(commands, command, no_answer(commands, (int)member));
        } else if (command->from_member == (int)member) { /* Its next run may use the same ids. */
            drop(commands, link);
        }
    }
}

void commands_edited(Commands *commands, EditResult *result)
{
    Command *command = first_isolation_take_result(commands, result) ? NULL : find(commands, result->id);

    if (command)
        command->edit = result;
    else
        edit_result_free(result);
}

void commands_answered(Commands *commands, uint64_t id, GBytes *reply)
{
    Command *command = find(commands, id);

    if (command)
        command->answer = g_bytes_ref(reply);
}

void commands_take_report(Commands *commands, FabricReport *report)
{
    fabric_report_unref(commands->report);
    commands->report = fabric_report_ref(report);
    fault_board_take_faults(commands->faults, report->faults);
}

void commands_describe_faults(Commands *commands, Pb__Heartbeat__Fabric *fabric)
{
    fault_board_describe(commands->faults, fabric);
}

/* An operator's reload goes after this member's own offers. Without a quorum they all wait, and it is refused. */
static bool follows_offers(const Commands *commands, const Command *command)
{
    return offers_is_ordered_reload(command->request) && !request_text(command->request, "dry-run") &&
           command->from_member == NOBODY && !command->is_overdue && role_has_quorum(commands->role);
}

/* This member's own waits for news and for the subnet are no changes, and neither is what has begun. */
static bool is_fresh_change(const Command *command)
{
    return !command->has_begun && command->forwarded_to == NOBODY && !audit_is_question(command->request) &&
           !g_str_equal(command->request->verb, VERB_NEWS);
}

static GBytes *never_begun(void)
{
    return reply_new(EXIT_NO_MASTER, NULL, "Nothing changed: the members did not hear each other in time; try again.");
}

static int64_t advance_all(Commands *commands, int64_t now_ms)
{
    int64_t deadline_ms = NEVER, held_until_ms = INT64_MIN;
    bool is_offer_waiting = false;

    commands->now_ms = now_ms;
    for (GList *link = commands->pending.head, *next; link; link = next) {
        Command *command = link->data;
        GBytes *reply = NULL;

        next = link->next;
        if (is_own_offer(command) && is_offer_waiting)
            continue;
        command->is_overdue = now_ms >= command->deadline_ms;
        if (is_offer_waiting && follows_offers(commands, command)) {
            deadline_ms = MIN(deadline_ms, command->deadline_ms);
            continue;
        }
        bool is_held = held_until_ms > now_ms && is_fresh_change(command);

        if (command->confirmation.is_awaited || is_held) {
            is_offer_waiting |= is_own_offer(command);
            if (command->is_overdue && command->client) {
                finish(commands, command, never_begun());
                continue;
            }
            deadline_ms = MIN(deadline_ms, is_held ? held_until_ms : NEVER);
            deadline_ms = MIN(deadline_ms, command->is_overdue ? NEVER : command->deadline_ms);
            held_until_ms = MAX(held_until_ms, confirmation_holds_until_ms(command));
            continue;
        }
        if (command->forwarded_to == NOBODY && now_ms >= command->rest_until_ms)
            reply = verb_advance(commands, command);
        else if (command->forwarded_to != NOBODY && command->is_overdue)
            reply = no_answer(commands, command->forwarded_to);
        is_offer_waiting |= is_own_offer(command);
        if (reply && !command->client) /* An offer may be made again. */
            deadline_ms = MIN(deadline_ms, now_ms + FORWARD_GRACE_MS);
        if (reply)
            finish(commands, command, reply);
        else
            deadline_ms =
                MIN(deadline_ms, command->rest_until_ms > now_ms ? command->rest_until_ms : command->deadline_ms);
    }
    return deadline_ms;
}

int64_t commands_run(Commands *commands, int64_t now_ms)
{
    int64_t deadline_ms = NEVER;

    do {
        commands->has_delegated = false;
        deadline_ms = advance_all(commands, now_ms);
    } while (commands->has_delegated);
    first_isolation_run(commands);
    int64_t faults_ms = fault_board_run(commands->faults, now_ms);

    return MIN(deadline_ms, faults_ms);
}
