/* sm/m_keys.h: which M_Key an SMP carries, and which each port is given. No key is ever logged. */
#pragma once
#include "db/m_keys.h"
#include "sm/sweep.h"

/* m_keys.c */
MKeys *m_keys_new(void);
void m_keys_free(MKeys *keys);
void m_keys_follow(MKeys *keys, const DbView *before, const DbView *after);
void m_keys_forget_own_work(MKeys *keys);
bool m_keys_have_changed(const DbView *before, const DbView *after);

const KeySecret *m_keys_secret(const Sm *sm);
bool m_key_is_derived(const Sm *sm, uint64_t port_guid, uint64_t key); /* By `m_key auto`, for that port alone. */

/* The key that a port most likely wants. `port` may be any of a switch's, or NULL for one that is not known. */
uint64_t m_key_of(const Sm *sm, const Port *port);
uint64_t m_key_of_self(const Sm *sm);

enum { KEY_RING_KEYS = 8 };

typedef struct {
    uint64_t keys[KEY_RING_KEYS];
    unsigned count, taken;
} KeyRing;

bool key_ring_take(KeyRing *ring, uint64_t *key); /* False after the last. */

/* `port` is as the steps give it: for a NodeInfo it is the near end of the cable, or NULL at hop 0. */
uint64_t m_key_for_smp(const Sm *sm, const Port *port, const Smp *smp);
bool m_key_may_be_wrong(const Port *port, const Smp *smp, SmpOutcome outcome, const SmpData *answer);
KeyRing m_keys_besides(const Sm *sm, const Port *port, const Smp *smp); /* Those worth trying, best first. */
void m_keys_learn(Sm *sm, const Port *port, const Smp *smp, const SmpData *answer, bool has_tried_others);

/* The ports whose keys are being changed now. */
typedef struct {
    GPtrArray *ports;
    unsigned next_node;
    enum { KEYS_TO_CHOOSE, KEYS_TO_READ, KEYS_TO_WRITE } stage;
} KeyChange;

KeyChange *m_keys_change(Sm *sm);

/* How far the renewal of leases has come. */
typedef struct {
    unsigned next_node;
    int64_t last_ms;
} Renewal;

Renewal *m_keys_renewal(Sm *sm);

/* m_key_plan.c. It puts on record the key that each port has, or the policy's for one that has none. */
void m_keys_plan(Sm *sm);
bool m_keys_are_per_port(const Sm *sm); /* The policy asks for that now. */
bool m_key_would_change(const Sm *sm, const Port *port);
/* The key of the port's record, with the protection level and the lease that go with it. */
void m_key_guard(const Sm *sm, const Port *port, PortSettings *settings);
unsigned m_key_lease_s(const Sm *sm, bool is_derived);

/* m_key_leases.c */
bool m_keys_are_due_for_renewal(Sm *sm);
extern const Step step_renew_m_keys;
