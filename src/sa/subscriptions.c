#include "sa/subscriptions.h"

#include "sa/mgid.h"

static void offer_subscription(Query *query, const DbKey *key, GBytes *value)
{
    const Port *port = fabric_port(query->subnet->fabric, key->id[0]);
    Subscription subscription;

    if (port && port_sees(query->requester, port) && db_subscription_of(key, value, &subscription))
        query_offer(query, &(InformRecord){subnet_gid(query->subnet, port), subscription.number, subscription.info});
}

SaStatus subscriptions_read(Query *query)
{
    InformRecord wanted;

    query_decode(query, &wanted);
    return query_scan(query, DB_KEY(DB_SUBSCRIPTION, wanted.subscriber.id), query_has(query, INFORM_RECORD_SUBSCRIBER),
                      offer_subscription);
}

static bool is_set(SaGid gid)
{
    return gid.prefix || gid.id;
}

static bool is_same_gid(SaGid a, SaGid b)
{
    return a.prefix == b.prefix && a.id == b.id;
}

/* These show a key, or who tried one. */
static bool is_secret(bool is_generic, uint16_t trap)
{
    return is_generic && trap >= UMAD_SM_BAD_MKEY_TRAP && trap <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

static bool covers(const InformInfo *info, uint16_t lid)
{
    return info->first_lid == INFORM_ANY ||
           (lid && lid >= info->first_lid && lid <= (info->last_lid ? info->last_lid : info->first_lid));
}

bool subscription_wants(const Subscription *subscription, const SaNotice *notice, uint16_t subject_lid)
{
    const InformInfo *info = &subscription->info;

    if (info->is_generic != notice->is_generic || (info->trap != INFORM_ANY && info->trap != notice->trap) ||
        (info->type != INFORM_ANY && info->type != notice->type) ||
        (info->producer != INFORM_ANY_PRODUCER && info->producer != notice->producer) ||
        (is_secret(notice->is_generic, notice->trap) && !subscription->is_trusted))
        return false;
    if (is_set(info->gid))
        return is_same_gid(info->gid, notice->issuer) || is_same_gid(info->gid, notice->subject);
    return covers(info, notice->issuer_lid) || covers(info, subject_lid);
}

static bool asks_the_same(const InformInfo *a, const InformInfo *b)
{
    return a->qpn == b->qpn && a->is_generic == b->is_generic && a->type == b->type && a->trap == b->trap &&
           a->producer == b->producer && is_same_gid(a->gid, b->gid) &&
           (is_set(a->gid) || (a->first_lid == b->first_lid && a->last_lid == b->last_lid));
}

typedef struct {
    const InformInfo *wanted;
    unsigned free_number; /* The lowest. */
    unsigned number;
    GBytes *value; /* NULL unless the port has that subscription. */
} Search;

static void examine(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Search *search = user;
    Subscription held;

    search->free_number += key->id[1] == search->free_number;
    if (db_subscription_of(key, after, &held) && asks_the_same(&held.info, search->wanted)) {
        search->number = held.number;
        search->value = after;
    }
}

static bool may_subscribe(const Query *query, const InformInfo *info)
{
    const Port *port = subnet_port(query->subnet, info->gid);

    if (is_secret(info->is_generic, info->trap) && !query->is_trusted)
        return false;
    return !is_set(info->gid) || mgid_is_multicast(mgid_of(info->gid)) || (port && port_sees(query->requester, port));
}

SaStatus subscriptions_set(Query *query, Write *write)
{
    const ib_mad_addr_t *address = query->address;
    Subscription subscription = {.is_trusted = query->is_trusted,
                                 .sl = address->sl,
                                 .lid_offset = (uint8_t)(be16toh(address->lid) & ((1U << query->requester->lmc) - 1)),
                                 .has_grh = address->grh_present};
    InformInfo *info = &subscription.info;
    Search search = {.wanted = info};

    /* InformInfo has no component mask. */
    if (query->request->data_size < sa_extent(&inform_info_layout, SA_ALL_COMPONENTS))
        return SA_INVALID;
    sa_decode(&inform_info_layout, SA_ALL_COMPONENTS, &query->request->data, info);
    if (info->subscribes > 1 || info->is_generic > 1 || (info->subscribes && !may_subscribe(query, info)))
        return SA_INVALID;
    query_reply(query, info);
    if (info->subscribes || !info->qpn) /* A port may end the subscription of a QP that it no longer has. */
        info->qpn = be32toh(address->qpn) & 0xffffff;
    db_scan(write->view, DB_KEY(DB_SUBSCRIPTION, query->requester->guid), 1, examine, &search);
    if (!search.value && !info->subscribes)
        return SA_INVALID;
    g_autoptr(GBytes) value = info->subscribes ? db_subscription_pack(&subscription) : NULL;
    unsigned number = search.value ? search.number : search.free_number;

    if (number >= SA_MAX_PORT_SUBSCRIPTIONS)
        return write_refuse_at_bound(write, query, FAULT_SUBSCRIPTION_LIMIT);
    write->would_change = !value || !search.value || !g_bytes_equal(value, search.value);
    if (write->ledger)
        db_view_set(write->ledger->view, DB_KEY(DB_SUBSCRIPTION, query->requester->guid, number), value);
    return SA_OK;
}
