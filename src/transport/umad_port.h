/* transport/umad_port.h: a local InfiniBand port through libibumad, with threads that receive each MAD class.
 * One thread opens and closes it. Its device outlives that: while the port is closed, sends fail. */
#pragma once
#include "proto/restart.pb-c.h"
#include "transport/dispatch.h"

typedef struct UmadPort UmadPort;

/* Fields that are 0 or NULL match any port. Of several, the first with a link is taken. */
typedef struct {
    const char *ca_name;
    unsigned number;
    uint64_t guid;
} PortChoice;

UmadPort *umad_port_new(void);
/* One that can share the port with a subnet manager: it takes no requests, leaves IsSM alone and sends only Gets. */
UmadPort *umad_port_new_observer(void);
void umad_port_free(UmadPort *port);
MadDevice *umad_port_device(UmadPort *port);

/* Registers the agents, sets IsSM and starts delivering. No such port is QSM_ERROR_ABSENT. Once it has been open, it
 * only opens the port with the same GUID again. `lost` is called from any thread if the device is removed. */
bool umad_port_open(UmadPort *port, const PortChoice *choice, MadDispatch *dispatch, void (*lost)(void *user),
                    void *user, GError **error);
void umad_port_close(UmadPort *port); /* It does not wait for a thread that is serving a queue. */
void umad_port_end(UmadPort *port);   /* This does. Afterwards the dispatch may be freed. */
/* For a restart in place. It stops sending, and lists the descriptors that the next program should inherit, since
 * without them the kernel refuses hosts' queries. If they cannot be kept it closes the port and returns false. */
bool umad_port_hand_over(UmadPort *port, Pb__Restart__Port *legacy);
/* The next umad_port_open() uses these if they are of the port that it chooses, and otherwise closes them. */
void umad_port_inherit(UmadPort *port, const Pb__Restart__Port *legacy);
bool umad_port_reopen_issm(UmadPort *port, GError **error);

/* It was one of several ports, and none had a link yet, as at boot. */
bool umad_port_is_provisional(const UmadPort *port);
/* True if another of them has a link now. The port is then closed, and the next open takes that one. */
bool umad_port_choose_again(UmadPort *port, const PortChoice *choice);
uint64_t umad_port_guid(const UmadPort *port);
const char *umad_port_name(const UmadPort *port); /* As "mlx5_0/1". */
