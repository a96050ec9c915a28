/* fabric/client.h: what Linux gives a program: a umad descriptor with agents, transaction ids, timeouts and RMPP, and
 * the issm device. Results that are `int` are 0 or an errno. A callback may send, and may close any client. */
#pragma once
#include "fabric/fabric.h"

#include <infiniband/umad.h>

typedef struct FabProcess FabProcess; /* Answers for breaches. It outlives its death, as long as the Fab. */
typedef struct FabClient FabClient;   /* One open descriptor. */

FabProcess *fab_process_new(Fab *fab, const char *name);
FabProcess *fab_process_find(Fab *fab, const char *name); /* The first of that name, or a new one. */
const char *fab_process_name(const FabProcess *process);
void fab_process_pause(FabProcess *process, bool is_paused); /* SIGSTOP and SIGCONT, for all its clients. */
void fab_process_kill(FabProcess *process);                  /* Closes its clients. Its next life is a new process. */

typedef struct {
    /* The 64-byte umad header, then `length` bytes of MAD. A timeout has status ETIMEDOUT and a length of 24. */
    void (*receive)(void *user, const struct ib_user_mad *umad, size_t length);
    void (*removed)(void *user); /* The device is gone and calls now give EIO. May be NULL. */
    void *user;
} FabClientCalls;

/* Fails with ENOENT if the device is absent or the port is not an HCA's, and with EACCES if it is denied. */
int fab_client_open(FabProcess *process, FabPort *port, const FabClientCalls *calls, FabClient **client);
void fab_client_close(FabClient *client);
/* While it is paused, MADs queue up for it and the kernel goes on with its retries. */
void fab_client_pause(FabClient *client, bool is_paused);

typedef struct {
    uint8_t mgmt_class, class_version, rmpp_version;
    uint64_t methods[2]; /* Bit n claims requests with method n. */
} FabAgentSpec;

int fab_client_register(FabClient *client, const FabAgentSpec *spec, uint32_t *agent_id);
int fab_client_unregister(FabClient *client, uint32_t agent_id);
/* As a write to the descriptor: the header names the agent, timeout, retries and address. */
int fab_client_send(FabClient *client, const struct ib_user_mad *umad, size_t length);
/* Sets IsSM until it is released or the client closes. EAGAIN if the port's issm is held already. */
int fab_client_hold_issm(FabClient *client);
void fab_client_release_issm(FabClient *client);
/* Its SA traffic uses a queue pair of its own and not QP 1, as srp_daemon's does. */
void fab_client_use_qp(FabClient *client, uint32_t qp);
/* Records that a read left room for the 56-byte header, which is what libibumad assumes after an exec. */
void fab_client_report_short_read(FabClient *client);

/* Forgets the requests that came before the last call. A reply to one of them is then a breach. */
void fab_age_requests(Fab *fab);

typedef struct {
    const FabProcess *sender;
    int64_t sent_us;
    FabPort *port; /* The port that it came in by. */
    uint16_t attribute;
    uint32_t modifier;
    const uint8_t *data; /* 64 bytes, as sent. */
    uint16_t status;     /* A Set that was refused may be partly applied. */
} FabSet;

/* Callbacks may be NULL. They may inspect the model but not change it. */
typedef struct {
    void (*set_applied)(void *user, const FabSet *set);
    void (*sa_response_sent)(void *user, const FabProcess *sender, const struct ib_user_mad *umad, size_t length);
    void *user;
    /* What a program has sent has come to a host's port, whoever takes it there. */
    void (*arrived_at_host)(void *user, const FabProcess *sender, const FabPort *port, const uint8_t *mad,
                            size_t length);
} FabObserver;

void fab_observe(Fab *fab, const FabObserver *observer);
