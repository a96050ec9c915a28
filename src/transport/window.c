#include "transport/window.h"

#include <glib.h>

enum { FIRST_ON_WIRE = 32, FIRST_PER_TARGET = 2, TRIAL_SMPS = 64, MAX_SETBACKS = 12, WIDEST = 1 << 30 };

static unsigned at_most(unsigned wanted, unsigned most)
{
    return MIN(wanted, most ? most : WIDEST);
}

static void begin_trial(Window *window)
{
    window->trial = MAX(window->trial + 1, 1);
    window->sent = window->answered = 0;
    window->wire_was_full = window->target_was_full = false;
}

static void narrow(Window *window)
{
    window->on_wire = at_most(FIRST_ON_WIRE, window->most_on_wire);
    window->per_target = at_most(FIRST_PER_TARGET, window->most_per_target);
    begin_trial(window);
}

static unsigned trial_length(const Window *window)
{
    return (unsigned)TRIAL_SMPS << window->setbacks;
}

Window window_new(unsigned most_on_wire, unsigned most_per_target)
{
    Window window = {.most_on_wire = most_on_wire, .most_per_target = most_per_target};

    narrow(&window);
    return window;
}

/* A trial starts when a limit is reached, since the answers to a trickle prove nothing. */
WindowTicket window_note_send(Window *window, unsigned on_wire, unsigned to_target)
{
    WindowTicket ticket = {.is_daring = on_wire > FIRST_ON_WIRE || to_target > FIRST_PER_TARGET};

    if (window->sent == trial_length(window))
        return ticket;
    window->wire_was_full |= on_wire >= window->on_wire;
    window->target_was_full |= to_target >= window->per_target;
    if (window->wire_was_full || window->target_was_full) {
        window->sent++;
        ticket.trial = window->trial;
    }
    return ticket;
}

/* A loss shows only after a timeout, so every SMP of the trial must be answered, however many later ones are. */
void window_note_answer(Window *window, WindowTicket ticket)
{
    if (ticket.trial != window->trial || ++window->answered < trial_length(window))
        return;
    if (window->wire_was_full)
        window->on_wire = at_most(window->on_wire * 2, window->most_on_wire);
    if (window->target_was_full)
        window->per_target = at_most(window->per_target + MAX(window->per_target / 2, 1), window->most_per_target);
    begin_trial(window);
}

/* Where the width itself may be the cause, each new attempt would cost a timeout, so they become ever rarer. */
void window_note_loss(Window *window, WindowTicket ticket)
{
    bool is_wide = window->on_wire > FIRST_ON_WIRE || window->per_target > FIRST_PER_TARGET;

    window->setbacks += ticket.is_daring && is_wide && window->setbacks < MAX_SETBACKS;
    narrow(window);
}

void window_note_withdrawal(Window *window, WindowTicket ticket)
{
    if (ticket.trial == window->trial)
        begin_trial(window);
}
