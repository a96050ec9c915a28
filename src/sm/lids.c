#include "sm/lids.h"

#include "base/message.h"
#include "db/heirs.h"
#include "db/policy.h"
#include "mad/attributes.h"
#include "proto/records.pb-c.h"

enum {
    RESERVE_GAP_LIDS = 512, /* What a master with a quorum can give out before it reaches the reserves. */
    STRIPE_LIDS = 128,      /* The largest LMC range. */
};

typedef struct {
    uint64_t guid, absent_since;
    uint16_t lid;
    uint8_t lmc;
    bool is_present, is_evicted, is_members;
} Lease;

typedef struct {
    GPtrArray *leases;
    GHashTable *by_guid;
    Lease **remembered; /* By LID. */
    bool *taken;        /* By LID: given in this round. */
    uint16_t last_lid;
    unsigned next_free[8]; /* By LMC. */
    unsigned next_oldest;
    unsigned leased_lids, next_reserved;
    Holdover holdover;
    bool is_first; /* No master is known to have come before, so none has given out LIDs. */
} Book;

static void load_lease(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Book *book = user;
    scoped_message Pb__Lid *record = message_unpack(&pb__lid__descriptor, after);

    if (!record)
        return;
    Lease *lease = g_new(Lease, 1);

    *lease = (Lease){
        .guid = key->id[0], .absent_since = record->absent_since, .lid = (uint16_t)record->lid, .lmc = record->lmc & 7};
    book->leased_lids += 1U << lease->lmc;
    g_ptr_array_add(book->leases, lease);
    g_hash_table_insert(book->by_guid, &lease->guid, lease);
    for (unsigned lid = lease->lid; lid < MIN(lease->lid + (1U << lease->lmc), MLID_FIRST); lid++)
        book->remembered[lid] = lease;
}

/* A member that is away is expected back, and would then take its LID from a running host. */
static void mark_members(Book *book, const DbView *view)
{
    g_autoptr(GArray) guids = db_member_guids(view);

    for (unsigned i = 0; i < guids->len; i++) {
        Lease *lease = g_hash_table_lookup(book->by_guid, &g_array_index(guids, uint64_t, i));

        if (lease)
            lease->is_members = true;
    }
}

static void evict(Book *book, Lease *lease)
{
    lease->is_evicted = true;
    for (unsigned lid = lease->lid; lid < MIN(lease->lid + (1U << lease->lmc), MLID_FIRST); lid++)
        if (book->remembered[lid] == lease)
            book->remembered[lid] = NULL;
}

/* With `may_evict`, what other ports had before is no obstacle. */
static bool try_lid(Book *book, LidRequest *request, unsigned lid, bool may_evict)
{
    unsigned size = 1U << request->lmc;
    Lease *own = g_hash_table_lookup(book->by_guid, &request->guid);

    if (request->lid || !lid || lid % size || lid + size - 1 > book->last_lid)
        return false;
    for (unsigned each = lid; each < lid + size; each++)
        if (book->taken[each] || (!may_evict && book->remembered[each] && book->remembered[each] != own))
            return false;
    if (own)
        evict(book, own);
    for (unsigned each = lid; each < lid + size; each++) {
        if (book->remembered[each])
            evict(book, book->remembered[each]);
        book->taken[each] = true;
    }
    request->lid = (uint16_t)lid;
    return true;
}

static uint16_t remembered_lid(const Book *book, const LidRequest *request)
{
    const Lease *lease = g_hash_table_lookup(book->by_guid, &request->guid);

    return lease && !lease->is_evicted ? lease->lid : 0;
}

static int by_absence(const void *a, const void *b)
{
    const Lease *first = *(Lease *const *)a, *second = *(Lease *const *)b;

    return (first->absent_since > second->absent_since) - (first->absent_since < second->absent_since);
}

/* A master with a quorum gives out the lowest free LIDs. One without keeps well above those, in stripes of its own, so
 * that two masters that know nothing of each other give no LID twice. A new cluster has the whole space. */
static void give_reserved_lid(Book *book, LidRequest *request)
{
    const Holdover *holdover = &book->holdover;

    if (holdover->stripes < 2 || book->is_first)
        return;
    book->next_reserved = MAX(book->next_reserved, book->leased_lids + RESERVE_GAP_LIDS);
    for (; !request->lid && book->next_reserved <= book->last_lid; book->next_reserved++)
        if (book->next_reserved / STRIPE_LIDS % holdover->stripes == holdover->stripe)
            try_lid(book, request, book->next_reserved, false);
}

static void give_new_lid(Book *book, LidRequest *request)
{
    unsigned size = 1U << request->lmc, *next = &book->next_free[request->lmc];

    give_reserved_lid(book, request);
    while (!request->lid && *next <= book->last_lid && !try_lid(book, request, *next, false))
        *next += size;
    while (!request->lid && book->next_oldest < book->leases->len) {
        Lease *oldest = g_ptr_array_index(book->leases, book->next_oldest++);

        if (!oldest->is_evicted && !oldest->is_members)
            try_lid(book, request, oldest->lid / size * size, true);
    }
}

static bool is_used_by_another(const LidRequest *requests, unsigned count, const LidRequest *heir, unsigned lid)
{
    for (const LidRequest *other = requests; other < requests + count; other++)
        if (other != heir && other->is_live && other->found < lid + (1U << heir->lmc) &&
            lid < other->found + (1U << other->lmc))
            return true;
    return false;
}

/* The one case in which a live port's LID changes: the operator asked. It holds until the port shows the new LID. */
static void give_inherited_lids(Book *book, const DbView *view, LidRequest *requests, unsigned count)
{
    g_autoptr(GArray) heirs = db_heirs(view);

    for (unsigned i = 0; i < heirs->len; i++) {
        const Heir *heir = &g_array_index(heirs, Heir, i);
        const Lease *old = g_hash_table_lookup(book->by_guid, &heir->old_guid);
        bool is_due = heir->is_due && old && !old->is_present;

        for (LidRequest *request = requests; request < requests + count; request++) {
            if (request->guid != heir->new_guid)
                continue;
            bool is_unwritten = remembered_lid(book, request) == heir->lid && request->found == heir->interim_lid;

            if ((is_due || is_unwritten) && !is_used_by_another(requests, count, request, heir->lid))
                try_lid(book, request, heir->lid, true);
        }
    }
}

static void give_new_lids(Book *book, LidRequest *requests, unsigned count)
{
    unsigned wanted = 0;

    for (unsigned i = 0; i < count; i++)
        wanted += 1U << requests[i].lmc;
    for (unsigned i = 0; wanted > book->last_lid && i < count; i++)
        if (requests[i].rank != LID_RANK_HOST)
            give_new_lid(book, &requests[i]);
    for (unsigned i = 0; i < count; i++)
        give_new_lid(book, &requests[i]);
}

/* The last one that is not in use, or else the last. NULL if no host has a LID. */
static LidRequest *weakest_host(LidRequest *requests, unsigned count)
{
    LidRequest *weakest = NULL;

    for (LidRequest *host = requests; host < requests + count; host++)
        if (host->lid && host->rank != LID_RANK_VITAL && (!weakest || weakest->is_live || !host->is_live))
            weakest = host;
    return weakest;
}

static void displace_hosts(Book *book, LidRequest *requests, unsigned count)
{
    for (LidRequest *request = requests; request < requests + count; request++) {
        if (request->lid || request->rank != LID_RANK_VITAL)
            continue;
        give_new_lid(book, request); /* A host's range may serve several switches. */

        LidRequest *host = request->lid ? NULL : weakest_host(requests, count);

        if (!host)
            continue;
        memset(&book->taken[host->lid], false, 1U << host->lmc);
        book->next_free[request->lmc] = host->lid;
        host->lid = 0;
        give_new_lid(book, request);
    }
}

static void put_lease(DbBatch *batch, uint64_t guid, uint16_t lid, uint8_t lmc, uint64_t absent_since)
{
    scoped_message Pb__Lid *held =
        absent_since ? db_get_message(batch->view, DB_KEY(DB_LID, guid), &pb__lid__descriptor) : NULL;
    Pb__Lid record = held ? *held : (Pb__Lid)PB__LID__INIT; /* An absent port keeps its former name. */

    record.lid = lid;
    record.lmc = lmc;
    record.absent_since = absent_since;
    if (lid)
        db_put_message(batch, DB_KEY(DB_LID, guid), &record.base);
    else
        db_delete(batch, DB_KEY(DB_LID, guid));
}

void lids_assign(DbBatch *batch, LidRequest *requests, unsigned count, uint16_t last_lid, uint64_t number)
{
    g_autoptr(GPtrArray) leases = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree Lease **remembered = g_new0(Lease *, MLID_FIRST);
    g_autofree bool *taken = g_new0(bool, MLID_FIRST);
    Book book = {
        leases, by_guid, remembered, taken, MIN(last_lid, LID_UNICAST_LAST), .holdover = batch->view->holdover};
    LidRequest *end = requests + count;

    db_scan(batch->view, DB_KEY(DB_LID, 0), 0, load_lease, &book);
    book.is_first = !book.leased_lids && !batch->view->epoch;
    mark_members(&book, batch->view);
    for (LidRequest *request = requests; request < end; request++) {
        Lease *lease = g_hash_table_lookup(by_guid, &request->guid);

        request->lid = 0;
        if (lease)
            lease->is_present = true;
    }
    for (unsigned i = 0; i < leases->len; i++) {
        Lease *lease = g_ptr_array_index(leases, i);

        if (!lease->absent_since)
            lease->absent_since = number;
    }
    g_ptr_array_sort(leases, by_absence);
    give_inherited_lids(&book, batch->view, requests, count);

    /* From the best claim to the weakest. Changing a LID that is in use breaks connections; nothing else does. */
    for (LidRequest *request = requests; request < end; request++)
        if (request->is_live && request->found == remembered_lid(&book, request))
            try_lid(&book, request, request->found, true);
    for (LidRequest *request = requests; request < end; request++)
        if (request->is_live)
            try_lid(&book, request, request->found, true);
    for (LidRequest *request = requests; request < end; request++)
        try_lid(&book, request, remembered_lid(&book, request), false);
    for (LidRequest *request = requests; request < end; request++)
        try_lid(&book, request, request->found, false);
    give_new_lids(&book, requests, count);
    displace_hosts(&book, requests, count);

    for (unsigned i = 0; i < leases->len; i++) {
        const Lease *lease = g_ptr_array_index(leases, i);

        if (!lease->is_present)
            put_lease(batch, lease->guid, lease->is_evicted ? 0 : lease->lid, lease->lmc, lease->absent_since);
    }
    for (LidRequest *request = requests; request < end; request++)
        put_lease(batch, request->guid, request->lid, request->lmc, 0);
}
