/* Operators' inquiries, from the control thread to the sweep thread and back. */
#include "member/wiring.h"

static void take_inquiry(Member *member, int64_t now_ms, Message *message)
{
    inquirer_submit(member->inquirer, now_ms, message->request_id, message->bytes);
}

void post_inquiry(void *member, uint64_t id, GBytes *request)
{
    post(member, THREAD_SWEEP, with_bytes((Message){take_inquiry, .request_id = id}, request));
}

static void take_answer(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    commands_answered(member->commands, message->request_id, message->bytes);
}

void post_answer(void *member, uint64_t id, GBytes *reply)
{
    post(member, THREAD_CONTROL, with_bytes((Message){take_answer, .request_id = id}, reply));
}
