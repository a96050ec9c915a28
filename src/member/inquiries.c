/* Operators' inquiries, from the control strand to the sweep strand and back. */
#include "member/wiring.h"

static void take_inquiry(Member *member, int64_t now_ms, Letter *letter)
{
    inquirer_submit(member->inquirer, now_ms, letter->number, letter->data);
}

void post_inquiry(void *member, uint64_t id, GBytes *request)
{
    post(member, STRAND_SWEEP, with_bytes((Letter){take_inquiry, .number = id}, request));
}

static void take_answer(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    commands_answered(member->commands, letter->number, letter->data);
}

void post_answer(void *member, uint64_t id, GBytes *reply)
{
    post(member, STRAND_CONTROL, with_bytes((Letter){take_answer, .number = id}, reply));
}
