/* transport/backlog.h: what slow firmware is still working on. Firmware takes one SMP at a time, so a quick retry of a
 * slow one only queues up behind it, and so does all else. The backlog learns from late answers how long each device
 * takes for each chore, and tells when silence is to be expected. A dead device gives no late answers, so it earns no
 * patience. Part of a Vl15. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct Backlog Backlog;

enum { BACKLOG_TIMEOUTS = 50 }; /* For so many timeouts, a late answer still teaches something. */

typedef struct {
    uint64_t agent; /* Whose firmware answers. With 0 the backlog ignores it. */
    uint16_t attribute;
    uint8_t method;
    bool is_often_slow; /* It counts as slow until this agent has shown otherwise. */
} Chore;

Backlog *backlog_new(unsigned timeout_ms);
void backlog_free(Backlog *backlog);

/* Each of these is about one try. */
void backlog_note_send(Backlog *backlog, const Chore *chore, uint32_t tid, int64_t now_ms);
void backlog_note_overdue(Backlog *backlog, const Chore *chore, uint32_t tid, int64_t sent_ms);
void backlog_note_answer(Backlog *backlog, uint64_t agent, uint32_t tid, int64_t now_ms); /* `agent` may be 0. */
void backlog_forget(Backlog *backlog, uint32_t tid);                                      /* It will get no answer. */

/* Whether the agent may be silent only because it has not got through its slow chores. */
bool backlog_excuses(const Backlog *backlog, uint64_t agent, int64_t now_ms);
