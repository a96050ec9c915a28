/* Stands in for peer/peers.c: a connection becomes a link once the two members' hellos agree. */
#include "cluster/state.h"
#include "peer/hello.h"

enum { REDIAL_US = 100 * US_PER_MS };

static void set_link(Process *process, const Process *other, int seat)
{
    int *current = &process->seats[other->index];

    if (process->member && (*current < 0) != (seat < 0))
        member_link_changed(process->member, (unsigned)MAX(*current, seat), seat >= 0);
    *current = seat;
}

/* The other's seat, or -1. */
static int hear_hello(Process *process, const Process *other)
{
    g_autoptr(GBytes) message = hello_pack(&other->cluster, HELLO_ANYONE, 0);
    Cluster other_list;
    Hello hello;

    if (hello_check(&process->cluster, HELLO_ANYONE, message, &hello, &other_list, NULL))
        return (int)hello.member;
    if (other_list.count)
        member_hear_list(process->member, &other_list);
    return -1;
}

static void on_redial(void *target, void *data);

static void hang_up(Process *process, Process *other)
{
    Agenda *agenda = process->sim->agenda;

    set_link(process, other, -1);
    set_link(other, process, -1);
    if (!process->is_redial_planned)
        agenda_plan(agenda, agenda_now(agenda) + REDIAL_US, (Event){on_redial, process, .actor = &process->actor});
    process->is_redial_planned = true;
}

static bool does_either_dial(const Process *a, const Process *b)
{
    return cluster_find(&a->cluster, b->name) >= 0 || cluster_find(&b->cluster, a->name) >= 0;
}

static bool can_shake_hands(const Process *a, const Process *b)
{
    return a->has_wrong_key == b->has_wrong_key && does_either_dial(a, b);
}

static void redial(Process *process, Process *other)
{
    bool gets_through = other->member && other->is_connected[process->index] && !other->actor.is_stopped &&
                        ethernet_joins(process->sim->ethernet, process->index, other->index) &&
                        can_shake_hands(process, other);
    int there = gets_through ? hear_hello(other, process) : -1, here = gets_through ? hear_hello(process, other) : -1;

    if (here < 0 || there < 0) {
        hang_up(process, other);
        return;
    }
    set_link(process, other, here);
    set_link(other, process, there);
}

static void on_redial(void *target, void *data G_GNUC_UNUSED)
{
    Process *process = target;

    process->is_redial_planned = false;
    for (unsigned index = 0; index < process->sim->setup.members; index++)
        if (process->is_connected[index] && process->seats[index] < 0)
            redial(process, &process->sim->processes[index]);
}

static void connection_changed(void *user, unsigned index, bool is_up)
{
    Process *process = user, *other = &process->sim->processes[index];

    process->is_connected[index] = is_up;
    if (!is_up)
        set_link(process, other, -1);
    else if (cluster_agrees(&process->cluster, &other->cluster) && can_shake_hands(process, other))
        set_link(process, other, hear_hello(process, other));
    if (is_up && process->seats[index] < 0)
        hang_up(process, other);
}

static void received(void *user, unsigned index, uint8_t channel, GBytes *message)
{
    const Process *process = user;

    if (process->seats[index] >= 0)
        member_receive(process->member, (unsigned)process->seats[index], channel, message);
}

void links_attach(Process *process)
{
    process->is_redial_planned = false;
    for (unsigned index = 0; index < CLUSTER_MAX_MEMBERS; index++) {
        process->seats[index] = -1;
        process->is_connected[index] = false;
    }
    ethernet_attach(process->sim->ethernet, process->index,
                    &(Station){received, connection_changed, process, &process->actor});
}

void links_send(void *user, unsigned seat, uint8_t channel, GBytes *message)
{
    const Process *process = user;

    for (unsigned index = 0; index < process->sim->setup.members && !process->is_dying; index++)
        if (process->seats[index] == (int)seat)
            ethernet_send(process->sim->ethernet, process->index, index, channel, message);
}

void links_set_cluster(void *user, const Cluster *cluster)
{
    Process *process = user;
    uint32_t changed = cluster_changed_seats(&process->cluster, cluster);

    process->cluster = *cluster;
    for (unsigned index = 0; index < process->sim->setup.members && !process->is_dying; index++)
        if (process->seats[index] >= 0 && changed >> process->seats[index] & 1)
            hang_up(process, &process->sim->processes[index]);
}
