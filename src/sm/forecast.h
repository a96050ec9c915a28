/* sm/forecast.h: how a master would route a fabric that is only described, and repair it after losses. Any thread. */
#pragma once
#include "model/route_hints.h"
#include "sm/appraisal.h"

typedef struct {
    GArray *unconnected; /* PortName, of hosts that the description leaves apart from the rest. */
    Appraisal whole;

    /* With losses only. */
    Appraisal damaged;
    uint64_t blocks; /* Of unicast tables, that the repair writes. */
    GArray *cut_off; /* PortName. NULL without losses. */
} Forecast;

/* `losses` are names of cables and switches, and end with NULL. It takes them out of the Fabric, and gives out LIDs. */
bool forecast_make(Forecast *forecast, Fabric *fabric, const RouteHints *hints, const char *const *losses,
                   GError **error);
void forecast_clear(Forecast *forecast);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forecast, forecast_clear)
