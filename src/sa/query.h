/* sa/query.h: one request as the code for its record sees it, and the records that answer it. */
#pragma once
#include "mad/sa_packet.h"
#include "sa/ledger.h"
#include "sa/subnet.h"

enum { SA_MAX_TABLE_BYTES = 32 << 20 };

typedef struct Query Query;

/* Offers records to the query. */
typedef SaStatus SaRead(Query *query);

typedef struct {
    const DbView *view; /* What it is judged against. */
    Ledger *ledger;     /* NULL in a trial, which stops short of any change and sets `would_change`. */
    bool would_change;
} Write;

/* Gives its reply with query_reply(). */
typedef SaStatus SaWrite(Query *query, Write *write);

/* How one attribute is served. */
typedef struct {
    const SaLayout *layout;
    SaRead *get, *get_table;
    SaWrite *set, *delete;
    uint64_t secrets; /* The components that an untrusted query sees as 0. */
    uint64_t subject; /* The components that say what a write is about. Writes to one subject keep their order. */
    uint16_t attribute;
} RecordKind;

struct Query {
    const SaRequest *request;
    const RecordKind *kind;
    const Subnet *subnet;
    const Port *requester;
    bool is_trusted;
    int64_t now_ms;
    GHashTable *warned; /* The GUIDs of ports whose refused join has been logged. */

    size_t count;      /* Of the records so far. */
    SaData record;     /* The only one, unless it asks for a table. */
    GByteArray *table; /* Otherwise NULL. */
    bool has_overflowed;
};

void query_decode(const Query *query, void *plain); /* The request's record, with only what its mask names. */
bool query_has(const Query *query, uint64_t components);

/* Adds the record to the answer if it matches. */
void query_offer(Query *query, const void *plain);
/* The same for one that can do with less than its MTU, rate and lifetime. True if it was added. */
bool query_offer_at_most(Query *query, const void *plain);
void query_reply(Query *query, const void *plain); /* Adds it whether it matches or not. */

SaStatus query_status(const Query *query); /* Of a read whose records have all been offered. */
