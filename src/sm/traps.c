#include "sm/traps.h"

#include <inttypes.h>

#include "base/clock.h"
#include "sm/m_keys.h"

enum {
    BURST = 12, /* A source is heard at once this often, and after that once for each interval. */
    INTERVAL_MS = 1000,
    QUIET_MS = 30000,
    LOG_INTERVAL_MS = 600000,
};

typedef struct {
    uint16_t lid, last_trap;
    int64_t changes_paid_ms, errors_paid_ms; /* For take_turn(). */
    int64_t last_ms, logged_ms;
    uint64_t count;
    bool has_unread_change, is_flooding, is_logged;
} Source;

static bool tells_of_change(Notice notice)
{
    return notice.is_generic &&
           (notice.trap == UMAD_SM_LINK_STATE_CHANGED_TRAP || notice.trap == UMAD_SM_LOCAL_CHANGES_TRAP ||
            notice.trap == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP);
}

static Port *port_of(const Sm *sm, uint16_t lid)
{
    return lid ? fabric_port_by_lid(sm->fabric, lid) : sm->self;
}

/* The survey reads that port or switch, and goes on from there only as far as it finds changes. */
static void read_source(Sm *sm, Source *source)
{
    Port *port = port_of(sm, source->lid);

    source->has_unread_change = false;
    if (sm->policy.options.sweep_on_trap)
        sm->wants_survey = sm->has_urgent_news = true;
    sm->wanted_scope.asks_every_switch |= !port;
    if (port) {
        port_notes(port)->must_read = true;
        port_notes(port)->is_mute = false;
    }
}

/* A token bucket: each turn moves `paid_ms` on by an interval, and that may be a burst ahead of the time. */
static bool take_turn(int64_t *paid_ms, int64_t now_ms)
{
    if (*paid_ms - now_ms >= BURST * INTERVAL_MS)
        return false;
    *paid_ms = MAX(*paid_ms, now_ms) + INTERVAL_MS;
    return true;
}

static void log_source(Sm *sm, Source *source, const char *phrase, int64_t now_ms)
{
    source->logged_ms = now_ms;
    if (take_turn(&sm->trap_logged_ms, now_ms)) /* All sources share the log. */
        g_warning("%s lid=%u number=%u count=%" PRIu64, phrase, source->lid, source->last_trap, source->count);
}

static Source *source_of(Sm *sm, uint16_t lid)
{
    if (!sm->trap_sources)
        sm->trap_sources = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Source *source = g_hash_table_lookup(sm->trap_sources, GUINT_TO_POINTER(lid));

    if (!source) {
        source = g_new0(Source, 1);
        source->lid = lid;
        g_hash_table_insert(sm->trap_sources, GUINT_TO_POINTER(lid), source);
    }
    return source;
}

/* False if the source has had its share. */
static bool hear(Sm *sm, int64_t now_ms, Notice notice, uint16_t lid)
{
    Source *source = source_of(sm, lid);
    bool is_change = tells_of_change(notice);
    /* Error traps and news of a link have a share each, so that a flood of the one does not delay the other. */
    bool is_heard = take_turn(is_change ? &source->changes_paid_ms : &source->errors_paid_ms, now_ms);

    source->count++;
    source->last_trap = notice.trap;
    source->last_ms = now_ms;
    source->has_unread_change |= is_change;
    if (is_change && is_heard)
        read_source(sm, source);
    if (!is_heard && !source->is_flooding) {
        source->is_flooding = sm->wants_report = true;
        log_source(sm, source, "trap flood begins", now_ms);
    } else if (!is_change && !source->is_logged) { /* Error counters and bad keys: a sweep would mend nothing. */
        log_source(sm, source, "trap received", now_ms);
    }
    source->is_logged |= !is_change || !is_heard;
    sm->due_ms[TIMER_TRAPS] = MIN(sm->due_ms[TIMER_TRAPS], now_ms + INTERVAL_MS);
    return is_heard;
}

void sm_receive_trap(Sm *sm, int64_t now_ms, MadBuffer *trap)
{
    Smp smp;
    uint16_t status, lid = mad_buffer_lid(trap);

    if ((sm->duty != SM_CARRY_ON && sm->duty != SM_ADOPT) || !sm->has_started ||
        !smp_decode(trap->mad, trap->size, &smp, &status) || smp.attribute != UMAD_ATTR_NOTICE) {
        mad_buffer_release(trap); /* Unrepressed, it is repeated to whoever is master by then. */
        return;
    }
    if (hear(sm, now_ms, notice_decode(&smp.data), lid))
        sm->hooks.notice(sm->hooks.user, &smp.data, lid);
    smp_make_repress(trap->mad, m_key_of(sm, port_of(sm, lid)));
    if (!lid && sm->self)
        mad_buffer_set_lid(trap, sm->self->lid);
    vl15_respond(sm->vl15, trap);
}

/* True if the source is forgotten. */
static gboolean review_source(void *key G_GNUC_UNUSED, void *value, void *user)
{
    Sm *sm = user;
    Source *source = value;
    bool is_quiet = sm->now_ms - source->last_ms >= QUIET_MS;

    if (source->has_unread_change && take_turn(&source->changes_paid_ms, sm->now_ms))
        read_source(sm, source);
    if (is_quiet && source->is_flooding) {
        sm->wants_report = true;
        log_source(sm, source, "trap flood ends", sm->now_ms);
    } else if (source->is_logged && sm->now_ms - source->logged_ms >= LOG_INTERVAL_MS) {
        log_source(sm, source, "traps go on", sm->now_ms);
    }
    return is_quiet;
}

void traps_review(Sm *sm)
{
    g_hash_table_foreach_remove(sm->trap_sources, review_source, sm);
    if (g_hash_table_size(sm->trap_sources))
        sm->due_ms[TIMER_TRAPS] = sm->now_ms + INTERVAL_MS;
}

void traps_clear(Sm *sm)
{
    g_clear_pointer(&sm->trap_sources, g_hash_table_unref);
    sm->due_ms[TIMER_TRAPS] = NEVER;
}

bool traps_flood_from(const Sm *sm, const Port *port)
{
    const Source *source =
        sm->trap_sources && port->lid ? g_hash_table_lookup(sm->trap_sources, GUINT_TO_POINTER(port->lid)) : NULL;

    return source && source->is_flooding;
}
