/* sa/query.h: one request as the code for its record sees it, and the records that answer it. */
#pragma once
#include "mad/sa_packet.h"
#include "sa/ageing.h"
#include "sa/ledger.h"
#include "sa/refusals.h"
#include "sa/subnet.h"
#include "transport/buffer.h"

enum { SA_MAX_TABLE_BYTES = 64 << 20, SA_SLICE_WORK = 256 };

typedef struct Query Query;

/* Offers records to the query. If query_must_pause() stops it, it is called again, and the subnet may have changed. */
typedef SaStatus SaRead(Query *query);

typedef struct {
    const DbView *view; /* What it is judged against. */
    Ledger *ledger;     /* NULL in a trial, which stops short of any change and sets `would_change`. */
    bool would_change;
    JoinOutcome join; /* It counts only if this is the answer that is sent. */
} Write;

/* Gives its reply with query_reply(). */
typedef SaStatus SaWrite(Query *query, Write *write);

/* How one attribute is served. */
typedef struct {
    const SaLayout *layout;
    SaRead *get, *get_table, *get_multi;
    SaWrite *set, *delete;
    uint64_t secrets; /* The components that an untrusted query sees as 0. */
    uint64_t keys;    /* Those that it cannot match either, or it could try guesses. */
    uint16_t attribute;
    bool needs_trust;
} RecordKind;

struct Query {
    const SaRequest *request;
    const RecordKind *kind;
    const Subnet *subnet;
    const Port *requester;
    const ib_mad_addr_t *address;
    bool is_trusted, sees_keys;
    int64_t now_ms;
    GHashTable *warned; /* The GUIDs of the few ports whose refused join has been logged. */
    Ageing *ageing;

    size_t count;      /* Of the records so far. */
    SaData record;     /* The only one, unless it asks for a table. */
    GByteArray *table; /* Otherwise NULL. It starts as a MadBuffer, and so is sent from where it was built. */
    bool has_overflowed;

    /* How far it has come. These start at 0, and none points into the subnet. */
    unsigned cursor, inner_cursor, examined;
    GArray *keys;  /* query_scan()'s. */
    unsigned work; /* In this slice: about one for each record that is looked at. */
    bool is_paused;
};

void query_start_table(Query *query);
void query_clear(Query *query); /* Frees the records, and goes back to the start. */
bool query_must_pause(Query *query);
/* Offers, in slices, the records with that prefix. One that goes meanwhile is left out, and so is one that comes. */
SaStatus query_scan(Query *query, const DbKey *prefix, unsigned ids,
                    void (*offer)(Query *query, const DbKey *key, GBytes *value));
/* Offers, in slices, each end port that the requester sees: the one with `lid` if the mask has RECORD_LID. */
SaStatus query_ports(Query *query, uint16_t lid, void (*offer)(Query *query, Port *port));

void query_decode(const Query *query, void *plain); /* The request's record, with only what its mask names. */

static inline bool query_has(const Query *query, uint64_t components)
{
    return (query->request->mask & components) == components;
}

/* False if the query wants another value there. Matching says so too, but only once the record is made. */
static inline bool query_may_match(const Query *query, uint64_t component, unsigned wanted, unsigned value)
{
    return wanted == value || !query_has(query, component);
}

/* Adds the record to the answer if it matches. */
void query_offer(Query *query, const void *plain);
/* The same for one that can do with less than its MTU, rate and lifetime. True if it was added. */
bool query_offer_at_most(Query *query, const void *plain);
void query_reply(Query *query, const void *plain); /* Adds it whether it matches or not. */

/* For a write that is no join. It has the requester named in a fault of that kind, and returns the status. */
SaStatus write_refuse_at_bound(Write *write, const Query *query, FaultKind kind);

SaStatus query_status(const Query *query); /* Of a read whose records have all been offered. */
