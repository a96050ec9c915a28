#include "world/ethernet.h"

enum { SILENCE_US = 3000 * US_PER_MS, DIAL_US = 20 * US_PER_MS };

typedef struct {
    enum { PACKET_MESSAGE, PACKET_UP, PACKET_DOWN } kind;
    unsigned from, to;
    uint8_t channel;
    GBytes *message;
} Packet;

/* One direction of a link. */
typedef struct {
    bool is_cut;
    bool is_up;         /* As its receiver sees it. */
    int64_t broken_us;  /* Since when its receiver has heard nothing, or 0. */
    int64_t arrival_us; /* Of the last packet. */
    GQueue held;
    bool is_sender_gone; /* The process at the other end of this connection is. */
} Wire;

struct Ethernet {
    Agenda *agenda;
    unsigned count;
    int delay_us;
    Station stations[CLUSTER_MAX_MEMBERS];
    Wire wires[CLUSTER_MAX_MEMBERS][CLUSTER_MAX_MEMBERS];
    bool is_review_planned;
};

static void packet_free(void *data)
{
    g_bytes_unref(((Packet *)data)->message);
    g_free(data);
}

Ethernet *ethernet_new(Agenda *agenda, unsigned count)
{
    Ethernet *ethernet = g_new0(Ethernet, 1);

    ethernet->agenda = agenda;
    ethernet->count = count;
    ethernet->delay_us = 200;
    return ethernet;
}

void ethernet_free(Ethernet *ethernet)
{
    for (unsigned from = 0; from < ethernet->count; from++)
        for (unsigned to = 0; to < ethernet->count; to++)
            g_queue_clear_full(&ethernet->wires[from][to].held, packet_free);
    g_free(ethernet);
}

static void arrive(void *target, void *data)
{
    const Packet *packet = data;
    const Station *station = &((Ethernet *)target)->stations[packet->to];

    if (packet->kind == PACKET_MESSAGE)
        station->received(station->user, packet->from, packet->channel, packet->message);
    else
        station->link_changed(station->user, packet->from, packet->kind == PACKET_UP);
}

static void deliver(Ethernet *ethernet, Packet *packet)
{
    Wire *wire = &ethernet->wires[packet->from][packet->to];
    int64_t at_us = agenda_now(ethernet->agenda) + agenda_random(ethernet->agenda, 20, ethernet->delay_us);

    wire->arrival_us = MAX(wire->arrival_us, at_us);
    agenda_plan(ethernet->agenda, wire->arrival_us,
                (Event){arrive, ethernet, packet, packet_free, ethernet->stations[packet->to].actor});
}

static void set_up(Ethernet *ethernet, unsigned from, unsigned to, bool is_up)
{
    Wire *wire = &ethernet->wires[from][to];
    Packet packet = {is_up ? PACKET_UP : PACKET_DOWN, from, to, 0, NULL};

    if (wire->is_up != is_up && ethernet->stations[to].actor)
        deliver(ethernet, g_memdup2(&packet, sizeof packet));
    g_queue_clear_full(&wire->held, packet_free);
    wire->is_up = is_up;
    wire->is_sender_gone = false;
    wire->broken_us = 0;
}

static bool is_running(const Ethernet *ethernet, unsigned member)
{
    return ethernet->stations[member].actor && !ethernet->stations[member].actor->is_stopped;
}

/* True if time alone will change it. */
static bool review_wire(Ethernet *ethernet, unsigned from, unsigned to)
{
    Wire *wire = &ethernet->wires[from][to];
    int64_t now_us = agenda_now(ethernet->agenda);
    bool is_passable = ethernet_joins(ethernet, from, to);
    bool is_orphaned = wire->is_sender_gone || !ethernet->wires[to][from].is_up;

    if (!wire->is_up)
        return false;
    while (!wire->is_cut && wire->held.length)
        deliver(ethernet, g_queue_pop_head(&wire->held));
    if (is_passable && !is_orphaned && is_running(ethernet, from)) {
        wire->broken_us = 0;
        return false;
    }
    if (!wire->broken_us)
        wire->broken_us = now_us + 1;
    /* A host that is up answers a dead connection with a reset. */
    if (now_us - wire->broken_us >= SILENCE_US || (is_orphaned && is_passable && ethernet->stations[from].actor))
        set_up(ethernet, from, to, false);
    return true;
}

static void on_review(void *ethernet, void *data G_GNUC_UNUSED)
{
    ((Ethernet *)ethernet)->is_review_planned = false;
    ethernet_review(ethernet);
}

void ethernet_review(Ethernet *ethernet)
{
    bool is_unsettled = false;

    for (unsigned a = 0; a < ethernet->count; a++) {
        for (unsigned b = 0; b < a; b++) {
            if (!ethernet->wires[a][b].is_up && !ethernet->wires[b][a].is_up && ethernet_joins(ethernet, a, b) &&
                is_running(ethernet, a) && is_running(ethernet, b)) {
                set_up(ethernet, a, b, true);
                set_up(ethernet, b, a, true);
            }
            is_unsettled |= review_wire(ethernet, a, b);
            is_unsettled |= review_wire(ethernet, b, a);
        }
    }
    if (is_unsettled && !ethernet->is_review_planned)
        agenda_plan(ethernet->agenda, agenda_now(ethernet->agenda) + DIAL_US, (Event){on_review, .target = ethernet});
    ethernet->is_review_planned |= is_unsettled;
}

void ethernet_attach(Ethernet *ethernet, unsigned member, const Station *station)
{
    ethernet->stations[member] = *station;
    ethernet_review(ethernet);
}

void ethernet_detach(Ethernet *ethernet, unsigned member, bool says_goodbye)
{
    ethernet->stations[member] = (Station){0};
    for (unsigned peer = 0; peer < ethernet->count; peer++) {
        set_up(ethernet, peer, member, false);
        ethernet->wires[member][peer].is_sender_gone = ethernet->wires[member][peer].is_up;
        if (says_goodbye && !ethernet->wires[member][peer].is_cut)
            set_up(ethernet, member, peer, false);
    }
    ethernet_review(ethernet);
}

void ethernet_send(Ethernet *ethernet, unsigned from, unsigned to, uint8_t channel, GBytes *message)
{
    Wire *wire = &ethernet->wires[from][to];

    if (!wire->is_up || wire->is_sender_gone || !ethernet->wires[to][from].is_up)
        return;
    Packet *packet = g_memdup2(&(Packet){PACKET_MESSAGE, from, to, channel, g_bytes_ref(message)}, sizeof(Packet));

    if (wire->is_cut)
        g_queue_push_tail(&wire->held, packet);
    else
        deliver(ethernet, packet);
}

void ethernet_cut(Ethernet *ethernet, unsigned from, unsigned to, bool is_cut)
{
    ethernet->wires[from][to].is_cut = is_cut;
    ethernet_review(ethernet);
}

bool ethernet_joins(const Ethernet *ethernet, unsigned a, unsigned b)
{
    return !ethernet->wires[a][b].is_cut && !ethernet->wires[b][a].is_cut;
}

void ethernet_set_delay_us(Ethernet *ethernet, int most_us)
{
    ethernet->delay_us = most_us;
}
