/* Random faults. A member loses its log only while a majority keeps theirs, since Raft promises nothing otherwise. */
#include "raft/lineage.h"
#include "unit/raft/bench.h"

enum { FAULTS = 60 };

typedef struct {
    bool is_lost;    /* It has lost its log, or will, and is not yet known to vote again. */
    uint64_t id;     /* The one it had then. */
    uint64_t serial; /* The last proposal before it was seen to vote, or 0. */
} Loss;

typedef struct {
    Bench *bench;
    Loss losses[BENCH_MEMBERS];
    Lineage newest;
} Chaos;

static int draw(const Chaos *chaos, int least, int most)
{
    return agenda_random(chaos->bench->agenda, least, most);
}

static bool is_awake(const BenchMember *member)
{
    return member->consensus && !member->actor.is_stopped;
}

static void lose(Chaos *chaos, const BenchMember *member)
{
    chaos->losses[member->index] = (Loss){true, bench_identity(member).id, 0};
}

/* Its promotion has committed once a later entry has. */
static void review_loss(Chaos *chaos, const BenchMember *member)
{
    Loss *loss = &chaos->losses[member->index];
    LogIdentity identity = bench_identity(member);

    if (!bench_votes(member) || identity.id == loss->id || !lineage_is_same(&identity.lineage, &chaos->newest))
        loss->serial = 0;
    else if (loss->serial == 0)
        loss->serial = chaos->bench->serial;
    else if (member->state.serial > loss->serial)
        loss->is_lost = false;
}

static bool try_to_lose(Chaos *chaos, const BenchMember *member)
{
    unsigned lost = 1;

    for (unsigned i = 0; i < chaos->bench->count; i++)
        lost += i != member->index && chaos->losses[i].is_lost;
    if (lost > chaos->bench->count / 2)
        return false;
    lose(chaos, member);
    return true;
}

static void harm_folder(Chaos *chaos, BenchMember *member)
{
    int harm = draw(chaos, 0, 3);

    if (!try_to_lose(chaos, member))
        return;
    if (harm == 0 && is_awake(member)) {
        consensus_discard(member->consensus, bench_now_ms(chaos->bench), "its digest differs");
        bench_wake(member);
        return;
    }
    bench_kill(chaos->bench, member->index, true);
    if (harm <= 1)
        disk_wipe(member->disk);
    else if (harm == 2 || !disk_damage_snapshot(member->disk))
        disk_damage_log(member->disk);
    bench_start(chaos->bench, member->index);
}

/* Whether or not the others are really gone. */
static void recover(Chaos *chaos, BenchMember *member)
{
    if (!is_awake(member) || chaos->losses[member->index].is_lost || !bench_recover(chaos->bench, member->index))
        return;
    chaos->newest = bench_identity(member).lineage;
    for (unsigned i = 0; i < chaos->bench->count; i++)
        if (i != member->index)
            lose(chaos, &chaos->bench->members[i]);
}

static void mend(Bench *bench, unsigned index)
{
    BenchMember *member = &bench->members[index];

    disk_set_health(member->disk, DISK_WORKING);
    bench_isolate(bench, index, false);
    bench_freeze(bench, index, false);
    if (!member->consensus)
        bench_start(bench, index);
}

static void move_leadership(Chaos *chaos, BenchMember *member, unsigned other)
{
    if (!is_awake(member))
        return;
    if (member->status.role == LOG_LEADER)
        consensus_yield(member->consensus, bench_now_ms(chaos->bench), draw(chaos, 0, 1) ? (int)other : -1);
    else
        consensus_member_died(member->consensus, bench_now_ms(chaos->bench), other, (unsigned)draw(chaos, 0, 2));
    bench_wake(member);
}

static void strike(Chaos *chaos)
{
    enum { KILL, RESTART, FREEZE, CUT, ISOLATE, SLOW_NETWORK, SLOW_DISK, BAD_DISK, HARM, RECOVER, MOVE, MEND = 19 };
    Bench *bench = chaos->bench;
    int last = (int)bench->count - 1, leader = bench_leader(bench), fault = draw(chaos, 0, MEND);
    unsigned index = (unsigned)(leader >= 0 && fault <= MOVE && !draw(chaos, 0, 3) ? leader : draw(chaos, 0, last));
    unsigned other = (index + (unsigned)draw(chaos, 1, last)) % bench->count;
    BenchMember *member = &bench->members[index];

    g_debug("fault kind=%d member=sm%u other=sm%u", fault, index, other);
    switch (fault) {
    case KILL:
    case RESTART:
        bench_kill(bench, index, draw(chaos, 0, 2));
        if (fault == RESTART)
            bench_start(bench, index);
        break;
    case FREEZE:
        bench_freeze(bench, index, true);
        break;
    case CUT:
        ethernet_cut(bench->ethernet, index, other, true);
        break;
    case ISOLATE:
        bench_isolate(bench, index, true);
        break;
    case SLOW_NETWORK:
        ethernet_set_delay_us(bench->ethernet, 200 << draw(chaos, 0, 8));
        break;
    case SLOW_DISK:
        disk_set_sync_us(member->disk, US_PER_MS << draw(chaos, 0, 9));
        break;
    case BAD_DISK:
        disk_set_health(member->disk, (DiskHealth)draw(chaos, DISK_STALLED, DISK_BROKEN));
        break;
    case HARM:
        harm_folder(chaos, member);
        break;
    case RECOVER:
        for (unsigned i = 0; i < bench->count; i++)
            recover(chaos, &bench->members[(index + i) % bench->count]);
        break;
    case MOVE:
        move_leadership(chaos, member, other);
        break;
    default:
        mend(bench, index);
    }
}

static void work(Chaos *chaos)
{
    Bench *bench = chaos->bench;

    for (int burst = draw(chaos, 0, 8); burst > 0; burst--) {
        unsigned index = (unsigned)draw(chaos, 0, (int)bench->count - 1);

        for (int count = draw(chaos, 1, 4); count > 0 && is_awake(&bench->members[index]); count--)
            bench_propose(bench, index);
        bench_run_ms(bench, (1 << draw(chaos, 0, 8)) - 1);
        for (unsigned i = 0; i < bench->count; i++)
            review_loss(chaos, &bench->members[i]);
    }
}

void bench_run_chaos(Bench *bench)
{
    Chaos chaos = {.bench = bench};

    chaos.newest = bench_identity(&bench->members[bench_settle(bench)]).lineage;
    for (int i = 0; i < FAULTS; i++) {
        work(&chaos);
        strike(&chaos);
    }
    g_debug("faults end");
    ethernet_set_delay_us(bench->ethernet, 200);
    for (unsigned i = 0; i < bench->count; i++) {
        disk_set_sync_us(bench->members[i].disk, US_PER_MS);
        mend(bench, i);
    }
    bench_run_ms(bench, 1000); /* A status from before says nothing. */
    Lineage last = bench_identity(&bench->members[bench_settle(bench)]).lineage;
    BENCH_CHECK(bench, lineage_is_same(&last, &chaos.newest));
}
