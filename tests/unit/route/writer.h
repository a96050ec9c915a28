/* writer.h: writes changed tables as a sweep would, and judges the fabric after every single block. */
#pragma once
#include "checker.h"
#include "route/waves.h"

typedef struct {
    bool is_cutover;
    bool may_start_with_a_loop, may_loop;
    bool keeps_routes;
} Expectation;

RouteWaves *plan_waves(const Subnet *subnet, uint8_t *const *present, bool is_cutover);
/* Brings `tables` to the subnet's own, in random order within each wave. Returns the number of writes. */
unsigned write_in_waves(GRand *random, const Subnet *subnet, uint8_t **tables, Expectation expected);
