#include "replica/soundness.h"

#include <inttypes.h>

enum {
    SCRUB_STEP_MS = 50,
    SCRUB_REST_MS = 5000,
    FINDING_MS = 300, /* A heartbeat of 0.2.0 can pair an index with the next one's digest, until the next heartbeat. */
    APPEAL_MS = 1000,
    DISCARD_MS = 1000, /* The others may yet show that they all have the same. */
    /* A wrong master waits for its successor. In a dispute, the evidence gets its chance, and then the standby. */
    WRONG_MASTER_RELOAD_MS = 2000,
    DISPUTED_STANDBY_RELOAD_MS = 1500,
    DISPUTED_MASTER_RELOAD_MS = 4000,
};

void soundness_clear(Watch *watch)
{
    db_scrub_clear(&watch->scrub);
}

void soundness_note_snapshot(Watch *watch, DigestAt restored)
{
    db_scrub_clear(&watch->scrub);
    watch->is_rotten = false;
    digests_begin_at(&watch->digests, restored);
}

void soundness_note_reset(Watch *watch)
{
    if (watch->age != COPY_CONDEMNED) /* The log itself is another. */
        digests_forget_evidence(&watch->digests);
    soundness_note_snapshot(watch, (DigestAt){0});
    watch->age = COPY_LOADING;
}

bool soundness_allows_snapshot(Watch *watch, DbView *view)
{
    bool awaits_reload = watch->finding == PB__HEARTBEAT__REPLICA__DISPUTED && watch->age == COPY_AGED;

    if (watch->is_rotten || watch->digests.contradicts_agreed || awaits_reload)
        return false;
    watch->is_rotten = !db_scrub_whole(view);
    return !watch->is_rotten;
}

static void scrub_if_due(Watch *watch, int64_t now_ms, DbView *view)
{
    if (now_ms < watch->scrub_at_ms || watch->is_rotten)
        return;
    ScrubResult result = db_scrub_step(&watch->scrub, view);

    watch->is_rotten = result == SCRUB_FAILED;
    watch->scrub_at_ms = now_ms + (result == SCRUB_UNFINISHED ? SCRUB_STEP_MS : SCRUB_REST_MS);
}

static const char *why_wrong(const Watch *watch)
{
    return watch->is_rotten ? "its records no longer match their digest; check this host's memory"
                            : "a majority of the members had another digest at the same index";
}

static void tell(Watch *watch, Soundness finding)
{
    if (finding == watch->told)
        return;
    watch->told = finding;
    if (finding == PB__HEARTBEAT__REPLICA__WRONG)
        g_warning("database differs reason=\"%s\"", why_wrong(watch));
    else if (finding == PB__HEARTBEAT__REPLICA__DISPUTED)
        g_warning("database differs reason=\"another member has another digest, and nothing tells which is wrong\"");
    else
        g_message("database is sound index=%" PRIu64, watch->digests.last_index);
}

static void weigh(Watch *watch, int64_t now_ms, const LogStatus *log, Soundness finding, DbView *view)
{
    /* A member that has just caught up may be about to claim the role. */
    bool has_just_loaded = watch->age == COPY_LOADING && log->is_caught_up;

    if (has_just_loaded) {
        watch->age = COPY_FRESH;
        watch->loaded_index = log->applied_index;
    }
    if (watch->is_rotten)
        finding = PB__HEARTBEAT__REPLICA__WRONG;
    else if (watch->age == COPY_LOADING)
        return;
    if (finding != watch->finding || has_just_loaded)
        watch->finding_ms = now_ms;
    watch->finding = finding;
    if (finding == PB__HEARTBEAT__REPLICA__SOUND || watch->is_rotten || has_just_loaded) {
        tell(watch, finding);
    } else if (finding != watch->told && now_ms - watch->finding_ms >= FINDING_MS) {
        watch->is_rotten = !db_scrub_whole(view);
        tell(watch, watch->is_rotten ? PB__HEARTBEAT__REPLICA__WRONG : finding);
    }
    if (watch->age == COPY_FRESH && finding == PB__HEARTBEAT__REPLICA__SOUND &&
        watch->digests.agreed.index >= watch->loaded_index)
        watch->age = COPY_AGED;
}

static int64_t reload_delay_ms(const Watch *watch, bool is_master)
{
    if (watch->told == PB__HEARTBEAT__REPLICA__WRONG)
        return is_master ? WRONG_MASTER_RELOAD_MS : 0;
    return is_master ? DISPUTED_MASTER_RELOAD_MS : DISPUTED_STANDBY_RELOAD_MS;
}

static void fix(Watch *watch, int64_t now_ms, Consensus *consensus, bool has_sound_peer, bool is_master)
{
    bool may_be_memory = watch->is_rotten || watch->age == COPY_AGED;
    bool is_log_wrong = watch->told == PB__HEARTBEAT__REPLICA__WRONG && watch->age == COPY_FRESH && !may_be_memory &&
                        now_ms - watch->finding_ms >= DISCARD_MS;

    consensus_discard(consensus, now_ms,
                      is_log_wrong && has_sound_peer ? "its database differs from the majority's" : "");
    if (watch->told != PB__HEARTBEAT__REPLICA__SOUND && may_be_memory &&
        now_ms - watch->finding_ms >= reload_delay_ms(watch, is_master) && consensus_reload(consensus, now_ms)) {
        g_warning("applying the log again reason=\"the database may have gone wrong in memory\"");
        watch->age = COPY_CONDEMNED;
    }
}

/* A wrong leader would give its entries to a member that returns. */
static void appeal(Watch *watch, int64_t now_ms, Consensus *consensus, const LogStatus *log, int sound_peer)
{
    if (now_ms < watch->appeal_at_ms)
        return;
    if (watch->told == PB__HEARTBEAT__REPLICA__WRONG && log->role == LOG_LEADER && sound_peer >= 0) {
        consensus_yield(consensus, now_ms, sound_peer);
    } else if (log->leader >= 0 && digests_are_needed_in_log(&watch->digests)) {
        g_autoptr(GBytes) entry = db_entry_with_agreed(NULL, digests_to_log(&watch->digests));

        consensus_propose(consensus, now_ms, entry);
    } else {
        return;
    }
    watch->appeal_at_ms = now_ms + APPEAL_MS;
}

Testimony soundness_testify(const Watch *watch)
{
    return (Testimony){digests_own(&watch->digests), watch->told};
}

bool soundness_run(Watch *watch, int64_t now_ms, Consensus *consensus, const LogStatus *log, const Cluster *cluster,
                   DbView *view, bool is_master)
{
    uint32_t peers = consensus_fellows(consensus);
    int sound_peer = digests_sound_peer(&watch->digests, peers);
    Testimony before = soundness_testify(watch);

    if (log->generation > watch->generation && watch->age != COPY_LOADING)
        digests_forget_evidence(&watch->digests);
    watch->generation = log->generation;
    digests_note_own(&watch->digests, (DigestAt){log->applied_index, view->digest});
    if (watch->age == COPY_CONDEMNED)
        return false;
    scrub_if_due(watch, now_ms, view);
    weigh(watch, now_ms, log, digests_judge(&watch->digests, cluster, peers), view);
    appeal(watch, now_ms, consensus, log, sound_peer);
    fix(watch, now_ms, consensus, sound_peer >= 0, is_master);
    return watch->told != before.soundness || view->digest != before.at.digest;
}
