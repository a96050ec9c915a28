/* mad/sm_info.h: SMInfo, and the lease message that members put in its unused bytes. */
#pragma once
#include "mad/smp.h"

typedef enum { SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY, SM_MASTER } SmState;

/* The modifiers of a Set. */
enum { SM_INFO_HANDOVER = 1, SM_INFO_ACKNOWLEDGE, SM_INFO_DISABLE, SM_INFO_STANDBY, SM_INFO_DISCOVER };

typedef struct {
    uint64_t guid, key;
    uint32_t activity;
    uint8_t priority;
    SmState state;
} SmInfo;

SmInfo sm_info_decode(const SmpData *data);
SmpData sm_info_encode(const SmInfo *info);
bool sm_info_outranks(const SmInfo *a, const SmInfo *b); /* The higher priority, then the lower GUID. */
const char *sm_state_name(SmState state);

/* A master's request for a grant, or the answer to one. The same message travels over Ethernet. */
typedef struct {
    uint64_t ballot; /* The newest that the sender knows of. An answer with the asker's own is a grant. */
    uint32_t round;
    uint32_t earlier_grant_age_ms; /* Since the sender last granted anything to an earlier ballot. */
    uint32_t revision;             /* Of the policy, or 0 from a master that doubts its own. */
    uint8_t sender;                /* Its seat, */
    uint32_t since;                /* and the revision of the list of members that gave it that. */
    bool guesses_seat;             /* From its options: it has heard from no cluster. */
    bool is_request;
    bool has_fabric;  /* The log has all that the asker has written, and nobody else has written since. */
    bool was_writing; /* The sender had a lease until it sent this. */
    /* The asker is no member. `round` then has its seat and when that last changed, and `revision` the cluster's id. */
    bool dismisses;
    uint32_t restored_s; /* As in Ancestry. Only for one who is no member, in the place of the age of a grant. */
} LeaseMessage;

enum { SIGNING_KEY_BYTES = 32 };

/* Any host can send an SMInfo, so a lease message is signed with the cluster key. */
void sm_info_add_lease_message(SmpData *data, const LeaseMessage *message, const uint8_t key[SIGNING_KEY_BYTES]);
/* False if there is none or its signature is wrong. In the second case `message` is filled in all the same. */
bool sm_info_read_lease_message(const SmpData *data, const uint8_t key[SIGNING_KEY_BYTES], LeaseMessage *message);
