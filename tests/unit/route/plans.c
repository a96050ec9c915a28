#include "plans.h"

uint32_t pick(GRand *random, uint32_t count)
{
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)count);
}

Plan *plan_new(uint32_t switch_count)
{
    Plan *plan = g_new0(Plan, 1);

    g_assert(switch_count <= PLAN_MAX_SWITCHES);
    plan->switch_count = switch_count;
    plan->cables = g_array_new(false, false, sizeof(Cable));
    plan->ends = g_array_new(false, false, sizeof(RouteEnd));
    for (uint32_t at = 0; at < switch_count; at++)
        g_array_append_vals(plan->ends, &(RouteEnd){.at = at}, 1);
    return plan;
}

void plan_free(Plan *plan)
{
    g_array_unref(plan->cables);
    g_array_unref(plan->ends);
    g_free(plan);
}

static uint8_t add_port(Plan *plan, uint32_t at)
{
    g_assert(plan->port_counts[at] < 254);
    return ++plan->port_counts[at];
}

void plan_add_cable(Plan *plan, uint32_t from, uint32_t to)
{
    Cable cable = {.at = {from, to}, .port = {add_port(plan, from)}};

    cable.port[1] = add_port(plan, to);
    g_array_append_val(plan->cables, cable);
}

static void add_end(Plan *plan, uint32_t at, bool is_host)
{
    RouteEnd end = {.at = at, .port = add_port(plan, at), .is_host = is_host};

    g_array_append_val(plan->ends, end);
}

void plan_add_hosts(Plan *plan, uint32_t at, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        add_end(plan, at, true);
}

Plan *plan_two_levels(uint32_t radix, uint32_t parallel_cables)
{
    uint32_t half = radix / 2, leaves = radix / parallel_cables, tops = half / parallel_cables;
    Plan *plan = plan_new(leaves + tops);

    for (uint32_t leaf = 0; leaf < leaves; leaf++) {
        plan_add_hosts(plan, leaf, half);
        for (uint32_t i = 0; i < half; i++)
            plan_add_cable(plan, leaf, leaves + i / parallel_cables);
    }
    return plan;
}

Plan *plan_three_levels(uint32_t radix)
{
    uint32_t half = radix / 2, leaves = radix * half;
    Plan *plan = plan_new(2 * leaves + half * half);

    for (uint32_t leaf = 0; leaf < leaves; leaf++) {
        plan_add_hosts(plan, leaf, half);
        for (uint32_t i = 0; i < half; i++) {
            plan_add_cable(plan, leaf, leaves + leaf / half * half + i);
            plan_add_cable(plan, leaves + leaf, 2 * leaves + leaf % half * half + i);
        }
    }
    return plan;
}

/* A director is a tree of two levels in one box. Each leaf is cabled to two line chips of each. */
Plan *plan_directors(uint32_t leaves, uint32_t directors, uint32_t line_chips)
{
    uint32_t chips = line_chips + 2;
    Plan *plan = plan_new(leaves + directors * chips);

    for (uint32_t leaf = 0; leaf < leaves; leaf++)
        plan_add_hosts(plan, leaf, 2 * directors);
    for (uint32_t first = leaves; first < plan->switch_count; first += chips) {
        for (uint32_t i = 0; i < 2 * leaves; i++)
            plan_add_cable(plan, i / 2, first + i % line_chips);
        for (uint32_t i = 0; i < 2 * line_chips; i++)
            plan_add_cable(plan, first + i / 2, first + line_chips + i % 2);
    }
    return plan;
}

Plan *plan_torus(uint32_t width, uint32_t depth)
{
    Plan *plan = plan_new(width * depth);

    for (uint32_t at = 0; at < plan->switch_count; at++) {
        plan_add_hosts(plan, at, 2);
        plan_add_cable(plan, at, at / width * width + (at + 1) % width);
        plan_add_cable(plan, at, (at + width) % plan->switch_count);
    }
    return plan;
}

static Plan *plan_dragonfly(uint32_t groups, uint32_t size)
{
    Plan *plan = plan_new(groups * size);

    for (uint32_t at = 0; at < plan->switch_count; at++) {
        plan_add_hosts(plan, at, 2);
        for (uint32_t other = at / size * size; other < at; other++)
            plan_add_cable(plan, at, other);
    }
    for (uint32_t group = 0; group < groups; group++)
        for (uint32_t other = 0; other < group; other++)
            plan_add_cable(plan, group * size + other % size, other * size + group % size);
    return plan;
}

static Plan *plan_tangle(GRand *random, uint32_t switch_count)
{
    Plan *plan = plan_new(switch_count);
    uint32_t most_hosts = pick(random, 5);

    for (uint32_t at = 0; at < switch_count; at++) {
        plan_add_hosts(plan, at, pick(random, 2) * pick(random, most_hosts + 1));
        plan_add_cable(plan, at, pick(random, MAX(at, 1)));
        for (uint32_t extra = pick(random, 3); extra > 0; extra--)
            plan_add_cable(plan, at, pick(random, switch_count));
    }
    return plan;
}

void shuffle(GRand *random, uint32_t *values, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = pick(random, i + 1);

        values[i] = i;
        values[i] = values[other];
        values[other] = i;
    }
}

static void renumber_ports(Plan *plan, GRand *random, uint32_t at)
{
    uint32_t ports[UINT8_MAX] = {0};

    shuffle(random, ports, plan->port_counts[at]);
    for (guint i = 0; i < 2 * plan->cables->len; i++) {
        Cable *cable = &g_array_index(plan->cables, Cable, i / 2);

        if (cable->at[i % 2] == at)
            cable->port[i % 2] = (uint8_t)(ports[cable->port[i % 2] - 1] + 1);
    }
    for (guint i = 0; i < plan->ends->len; i++) {
        RouteEnd *end = &g_array_index(plan->ends, RouteEnd, i);

        if (end->at == at && end->port > 0)
            end->port = (uint8_t)(ports[end->port - 1] + 1);
    }
}

void plan_shuffle(Plan *plan, GRand *random)
{
    uint32_t numbers[PLAN_MAX_SWITCHES] = {0};
    const Plan before = *plan;

    shuffle(random, numbers, plan->switch_count);
    for (uint32_t at = 0; at < plan->switch_count; at++)
        renumber_ports(plan, random, at);
    for (uint32_t at = 0; at < plan->switch_count; at++) {
        plan->port_counts[numbers[at]] = before.port_counts[at];
        plan->is_down[numbers[at]] = before.is_down[at];
    }
    for (guint i = 0; i < 2 * plan->cables->len; i++) {
        uint32_t *at = &g_array_index(plan->cables, Cable, i / 2).at[i % 2];

        *at = numbers[*at];
    }
    for (guint i = 0; i < plan->ends->len; i++)
        g_array_index(plan->ends, RouteEnd, i).at = numbers[g_array_index(plan->ends, RouteEnd, i).at];
}

/* With `random`, there are gaps, mixed LMCs and ends with no LID. */
static void number_ends(Plan *plan, uint8_t lmc, GRand *random)
{
    uint32_t lid = 1;

    for (guint i = 0; i < plan->ends->len; i++) {
        RouteEnd *end = &g_array_index(plan->ends, RouteEnd, i);

        end->lmc = random ? (uint8_t)pick(random, lmc + 1U) : end->is_host ? lmc : 0;
        if (random && pick(random, 10) == 0)
            continue;
        uint32_t size = 1U << end->lmc;

        end->lid = (uint16_t)((lid + size - 1) / size * size);
        lid = end->lid + size + (random ? pick(random, 2) : 0);
    }
    plan->lid_count = (lid + ROUTE_BLOCK_LIDS - 1) / ROUTE_BLOCK_LIDS * ROUTE_BLOCK_LIDS;
}

void plan_assign_lids(Plan *plan, uint8_t lmc)
{
    number_ends(plan, lmc, NULL);
}

static Plan *random_shape(GRand *random, uint32_t scale)
{
    uint32_t size = 2 + pick(random, scale - 1);

    switch (pick(random, 7)) {
    case 0:
        return plan_two_levels(4 * size, size < 3 ? 1 + pick(random, 2) : 2);
    case 1:
        return plan_three_levels(2 * size);
    case 2:
        return plan_directors(2 * size + pick(random, 3), 1 + pick(random, 2), size + pick(random, 3));
    case 3:
        return plan_torus(size + pick(random, 4), 1 + pick(random, 2 * scale));
    case 4:
        return plan_dragonfly(size + 2, 1 + size);
    default:
        return plan_tangle(random, 1 + pick(random, 10 * size));
    }
}

Plan *plan_random(GRand *random, uint32_t scale)
{
    Plan *plan = random_shape(random, scale);
    uint32_t cut_percent = pick(random, 2) * pick(random, 25);

    for (uint32_t oddities = pick(random, 2) * pick(random, 5); oddities > 0; oddities--) {
        add_end(plan, pick(random, plan->switch_count), true);
        add_end(plan, pick(random, plan->switch_count), false); /* An aggregation node. */
        uint32_t from = pick(random, plan->switch_count);

        plan_add_cable(plan, from, pick(random, 2) ? from : pick(random, plan->switch_count));
    }
    for (guint i = 0; i < plan->cables->len; i++)
        g_array_index(plan->cables, Cable, i).is_down = pick(random, 100) < cut_percent;
    if (pick(random, 2))
        plan_shuffle(plan, random);
    uint8_t lmc = pick(random, 4) ? 0 : (uint8_t)(1 + pick(random, 2));

    number_ends(plan, lmc, pick(random, 2) ? random : NULL);
    return plan;
}
