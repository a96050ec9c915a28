#include "api/confirmation.h"

/* A later answer may be older than a change that has gone ahead meanwhile, so the question is put again. */
enum { PROMPT_MS = 1000 };

void confirmation_ask(Commands *commands, Command *command)
{
    Pb__Forward question = PB__FORWARD__INIT;

    command->confirmation = (Confirmation){.is_awaited = true, .asked_ms = commands->now_ms};
    question.id = command->client;
    question.asks_time_left = true;
    commands_send(commands, (unsigned)command->from_member, &question);
}

static void answer(Commands *commands, unsigned member, uint64_t id)
{
    Pb__Forward forward = PB__FORWARD__INIT;

    forward.id = id;
    forward.tells_time_left = true;
    for (const GList *link = commands->pending.head; link; link = link->next) {
        const Command *command = link->data;

        if (command->id == id && command->forwarded_to == (int)member)
            forward.time_left_ms = (uint32_t)MAX(command->deadline_ms - FORWARD_GRACE_MS - commands->now_ms, 0);
    }
    commands_send(commands, member, &forward);
}

static void take_answer(Commands *commands, Command *command, uint32_t time_left_ms)
{
    int64_t asked_ms = command->confirmation.asked_ms;

    if (time_left_ms && commands->now_ms - asked_ms >= PROMPT_MS) {
        confirmation_ask(commands, command);
        return;
    }
    command->confirmation.is_awaited = !time_left_ms;
    command->deadline_ms = MIN(command->deadline_ms, asked_ms + time_left_ms);
}

void confirmation_receive(Commands *commands, unsigned member, const Pb__Forward *forward)
{
    if (forward->asks_time_left)
        answer(commands, member, forward->id);
    for (const GList *link = commands->pending.head; forward->tells_time_left && link; link = link->next) {
        Command *command = link->data;

        if (command->from_member == (int)member && command->client == forward->id && command->confirmation.is_awaited)
            take_answer(commands, command, forward->time_left_ms);
    }
}

int64_t confirmation_holds_until_ms(const Command *command)
{
    return command->confirmation.is_awaited ? command->confirmation.asked_ms + PROMPT_MS : INT64_MIN;
}
