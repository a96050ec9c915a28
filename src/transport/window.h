/* transport/window.h: how many SMPs may await an answer. Nothing tells how many a device can buffer, so the window
 * starts at what NVIDIA's manager sends. It widens after a trial, a run of SMPs that filled it and were all answered.
 * Part of a Vl15. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned on_wire, per_target;           /* The limits in force. */
    unsigned most_on_wire, most_per_target; /* 0: it may widen without end. */
    uint32_t trial;
    unsigned sent, answered; /* In this trial. */
    bool wire_was_full, target_was_full;
    unsigned setbacks; /* Each doubles the length of a trial. */
} Window;

/* What the window needs to know of a try when it ends. */
typedef struct {
    uint32_t trial; /* 0 if it is part of none. */
    bool is_daring; /* The first limits would have held it back. */
} WindowTicket;

Window window_new(unsigned most_on_wire, unsigned most_per_target);
WindowTicket window_note_send(Window *window, unsigned on_wire, unsigned to_target); /* Both counts include it. */
void window_note_answer(Window *window, WindowTicket ticket);
void window_note_loss(Window *window, WindowTicket ticket);       /* Or the status Busy. */
void window_note_withdrawal(Window *window, WindowTicket ticket); /* Its fate will never be known. */
