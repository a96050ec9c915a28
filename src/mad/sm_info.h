/* mad/sm_info.h: SMInfo, and the note that members put in its unused bytes. */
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

/* A master's request for a grant, or the answer to one. The same note travels over Ethernet. */
typedef struct {
    uint64_t term; /* The newest that the sender knows of. An answer with the asker's own is a grant. */
    uint32_t round;
    uint32_t earlier_grant_age_ms; /* Since the sender last granted anything to an earlier term. */
    uint32_t revision;             /* Of the policy, or 0 from a master that doubts its own. */
    uint8_t sender;                /* Its seat, */
    uint32_t since;                /* and the revision of the list of members that gave it that. */
    bool guesses_seat;             /* From its options: it has heard from no cluster. */
    bool is_ask;
    bool has_fabric;  /* The log has all that the asker has written, and nobody else has written since. */
    bool was_writing; /* The sender had a lease until it sent this. */
    /* The asker is no member. `round` then has its seat and when that last changed, and `revision` the cluster's id. */
    bool dismisses;
    uint32_t restored_s; /* As in Ancestry. Only for one who is no member, in the place of the age of a grant. */
} Note;

enum { NOTE_KEY_BYTES = 32 };

/* Any host can send an SMInfo, so a note is signed with the cluster key. */
void sm_info_add_note(SmpData *data, const Note *note, const uint8_t key[NOTE_KEY_BYTES]);
/* False if there is none or its signature is wrong. In the second case `note` is filled in all the same. */
bool sm_info_read_note(const SmpData *data, const uint8_t key[NOTE_KEY_BYTES], Note *note);
