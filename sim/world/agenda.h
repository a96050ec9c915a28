/* world/agenda.h: virtual time. Events run in the order of their times, and then of their making. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { US_PER_MS = 1000 };

typedef struct Agenda Agenda;

/* What can be stopped and killed as one, such as a process. Its events wait while it is stopped. */
typedef struct {
    bool is_stopped;
    GQueue waiting;
} Actor;

typedef struct {
    void (*run)(void *target, void *data);
    void *target, *data;
    GDestroyNotify free_data; /* Called whether or not it runs. May be NULL. */
    Actor *actor;             /* May be NULL. */
} Event;

Agenda *agenda_new(uint32_t seed);
void agenda_free(Agenda *agenda);

int64_t agenda_now(const Agenda *agenda);  /* In microseconds. */
int64_t agenda_next(const Agenda *agenda); /* INT64_MAX if nothing is planned. */
void agenda_plan(Agenda *agenda, int64_t at_us, Event event);
void agenda_set_clock(Agenda *agenda, int64_t now_us); /* Not past the next event. */
void agenda_run_next(Agenda *agenda);

void agenda_resume(Agenda *agenda, Actor *actor);
void agenda_forget(Agenda *agenda, Actor *actor); /* Drops its events. */

/* All chance comes from here, so one seed gives one run. From `least` up to and including `most`. */
int agenda_random(Agenda *agenda, int least, int most);
