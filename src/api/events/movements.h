/* api/events/movements.h: the switches, hosts and links that came or went between two views. Any thread but the control
 * one: it costs what differs, and reads the map of names if anything has moved. */
#pragma once
#include "api/events/event_log.h"

/* An array of events. Many of one kind make a single event. `map_path` is as for node_names_of_host(). */
json_t *movements_between(const DbView *before, const DbView *after, const char *map_path);
