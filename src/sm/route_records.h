/* sm/route_records.h: the routing engine's state in the database, from which a successor carries on. */
#pragma once
#include "route/engine.h"
#include "sm/sweep.h"

RouteEngine *route_records_load(const DbView *view);
/* The committed homes of sm->layout's switches. They borrow from sm->view and from `tables`, which are unchanged. */
RouteTables *route_records_home(const Sm *sm, const RouteTables *tables);

/* These write to sm->batch. */
void route_records_keep_vanished_tables(Sm *sm, const RouteHistory *history); /* Before the engine learns of it. */
void route_records_store_home(Sm *sm, const RouteTables *tables, const RouteTables *home);
void route_records_forget(Sm *sm); /* After a full computation. */
void route_records_store_history(Sm *sm, RouteHistory *history);
