/* Claim, lease, grant and holdover among three members that can always reach each other, as src/ha does them.
 * It checks that two never take turns: a master writes after another has only if it has won the right anew, by a new
 * claim, or by asking everyone again after a pause that outlasted its lease.
 *
 * A tick is one round, 200 ms. Times are kept as ages, which stop counting where they stop mattering. A running member
 * answers within the tick; a paused one finds the notes waiting. A master always has Sets queued, and another thread
 * sends them, so it writes whenever it runs with its fence open, even before it has read those notes.
 *
 * The quorum comes and goes freely: a claim may commit at any time or never, its maker may hear of that late (which
 * counts as a pause), and any member that sees a vacancy may give up on the quorum. Priorities and hold-downs only
 * choose among these runs. A new master's survey for other managers is left out, as it only adds delay. */

/* A run has at most so many pauses, crashes and claims. Every run within one of these budgets is searched. */
#define BUDGET(p, c, k) pauses = p; crashes = c; claims = k
#ifndef BUDGETS
#define BUDGETS :: BUDGET(2, 0, 2) :: BUDGET(1, 1, 2) :: BUDGET(2, 1, 1) :: BUDGET(0, 2, 2)
#endif

#define N 3
#define LEASE 5        /* LEASE_MS */
#define OUTWAIT 7      /* LEASE_OUTWAIT_MS */
#define SILENT 3       /* SILENT_CLAIM_ROUNDS */
#define STALL 3        /* STALL_MS */
#define PATIENCE 8     /* CLAIM_WITHOUT_LOG_MS */

#define BIT(m) (1 << (m))
#define EVERYONE (BIT(N) - 1)
#define IS_MAJORITY(set) ((set) & ((set) - 1))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define AGE(age, most) age = MIN(age + 1, most)

/* ballot.h, in a byte */
#define BALLOT_OF_EPOCH(epoch, m) ((epoch) << 5 | (m))
#define BALLOT_AFTER(ballot, m) ((((ballot) >> 2) + 1) << 2 | (m))
#define EPOCH(ballot) ((ballot) >> 5)
#define MEMBER(ballot) ((ballot) & 3)
#define IS_COMMITTED(ballot) (((ballot) & 28) == 0)

typedef Member {
    bit is_down, is_paused, is_log_late;
    bit holds;         /* Lease.held_ballot, which is `known` or none */
    bit is_serving;    /* Role.tenure */
    bit is_in_doubt;   /* Role.is_in_doubt */
    bit has_asked;     /* It has begun a round of this claim. */
    bit has_written, is_overtaken; /* For the check: since it won the right, and by another since then. */
    unsigned grant_age : 3, earlier_age : 3, aware_age : 3;
    unsigned lease : 3, round_age : 3, whole_rounds : 2;
    unsigned aware : 3, awaited : 3, dead : 3;
    unsigned calm : 4; /* Since it started or stalled. */
    unsigned gap : 3;  /* Since its last turn. */
    byte known, claimed;
    byte asked_age[N];
    byte waiting_ask[N], waiting_answer /* The highest ballots that came while it was paused. */
};

Member all[N];
byte record, predecessors; /* The committed claim's ballot, and whom it names. */
byte pauses, crashes, claims; /* What is left of the budget. */
byte i, j, k, granted, heard; /* Scratch, which is 0 between steps. */

#define RUNS(m) (!all[m].is_down && !all[m].is_paused)
#define HAS_MAIL(m) (all[m].waiting_answer || all[m].waiting_ask[0] || all[m].waiting_ask[1] || all[m].waiting_ask[2])
#define LISTENS(m) (RUNS(m) && !HAS_MAIL(m)) /* Notes are read in the order of their arrival. */
#define IS_ROUND_DUE(m) (all[m].holds && (!all[m].has_asked || all[m].round_age))
#define IS_BUSY(m) (RUNS(m) && (HAS_MAIL(m) || IS_ROUND_DUE(m) || all[m].claimed && !all[m].is_log_late))
#define HAS_QUORUM (RUNS(0) + RUNS(1) + RUNS(2) > 1)
#define IS_VACANT(m) (!all[m].known || MEMBER(all[m].known) == m || all[m].dead & BIT(MEMBER(all[m].known)) || \
                      all[m].grant_age == OUTWAIT || !all[MEMBER(all[m].known)].holds && RUNS(MEMBER(all[m].known)))

#ifdef NO_FENCE
#define MAY_WRITE(m) (all[m].is_serving)
#else
#define MAY_WRITE(m) (all[m].is_serving && all[m].lease && !all[m].is_in_doubt)
#endif

inline drop_claim(m) {
    all[m].holds = 0; all[m].is_serving = 0; all[m].has_asked = 0; all[m].has_written = 0; all[m].is_overtaken = 0;
    all[m].is_in_doubt = 0; all[m].lease = 0; all[m].round_age = 0; all[m].whole_rounds = 0;
    all[m].aware = 0; all[m].aware_age = 0; all[m].awaited = 0
}

/* learn_ballot() and lease_learn() */
inline learn(m, ballot) {
    if
    :: ballot <= all[m].known
    :: ballot > all[m].known && all[m].is_serving && ballot == all[m].claimed -> all[m].known = ballot
    :: else ->
        all[m].known = ballot;
        all[m].earlier_age = MIN(all[m].earlier_age, all[m].grant_age);
        all[m].grant_age = 0;
        all[m].dead = all[m].dead & ~BIT(MEMBER(ballot));
        drop_claim(m)
    fi
}

/* hear_note() and lease_hear(), for an ask */
inline hear_ask(m, sender, asked_ballot) {
    learn(m, asked_ballot);
    if
    :: asked_ballot == all[m].known ->
        all[m].grant_age = 0;
        all[m].asked_age[sender] = 0;
        all[m].dead = all[m].dead & ~BIT(sender)
    :: else -> /* Its sender was renewing a lease until now. */
        all[m].asked_age[sender] = 0; all[m].earlier_age = 0;
        if
        :: all[m].holds && !all[m].is_serving -> all[m].aware_age = 0; all[m].awaited = all[m].awaited | BIT(sender)
        :: else
        fi
    fi
}

/* The same, for an answer */
inline hear_answer(to, from) {
    if
    :: LISTENS(to) ->
        learn(to, all[from].known);
        if
        :: all[to].holds && all[to].known == all[from].known && !(all[to].aware & BIT(from)) ->
            all[to].aware_age = MIN(all[to].aware_age, all[from].earlier_age);
            all[to].aware = all[to].aware | BIT(from)
        :: else
        fi
    :: !LISTENS(to) && !all[to].is_down && all[from].known > all[to].waiting_answer ->
        all[to].waiting_answer = all[from].known
    :: else
    fi
}

inline read_mail(m) {
    for (j : 0 .. N - 1) {
        heard = all[m].waiting_ask[j];
        all[m].waiting_ask[j] = 0;
        if
        :: heard -> hear_ask(m, j, heard); hear_answer(j, m)
        :: else
        fi
    }
    heard = all[m].waiting_answer;
    all[m].waiting_answer = 0;
    learn(m, heard)
}

/* lease_next_round(), and the asking in heartbeats_run() */
inline next_round(m) {
    if
    :: all[m].has_asked && all[m].round_age == 1 -> AGE(all[m].whole_rounds, SILENT); all[m].lease = LEASE - 1
    :: else
    fi;
    all[m].has_asked = 1; all[m].round_age = 0; all[m].grant_age = 0;
    heard = all[m].known;
    granted = BIT(m);
    for (j : 0 .. N - 1) {
        if
        :: j != m && LISTENS(j) ->
            hear_ask(j, m, heard);
            granted = granted | (LISTENS(m) && all[j].known == heard -> BIT(j) : 0);
            hear_answer(m, j)
        :: j != m && !LISTENS(j) && !all[j].is_down -> all[j].waiting_ask[m] = heard
        :: else
        fi
    }
    all[m].lease = (all[m].holds && IS_MAJORITY(granted) -> LEASE : all[m].lease)
}

/* tenure_hold() and lease_hold() */
inline hold(m, named) {
    all[m].holds = 1;
    all[m].aware = BIT(m);
    all[m].aware_age = all[m].earlier_age;
    all[m].awaited = named;
    for (j : 0 .. N - 1) {
        all[m].awaited = all[m].awaited | (all[m].asked_age[j] < OUTWAIT -> BIT(j) : 0)
    }
}

/* record_claim() */
inline commit_claim(m) {
    learn(m, record);
    predecessors = (predecessors | BIT(MEMBER(record))) & ~BIT(m);
    record = BALLOT_OF_EPOCH(EPOCH(record) + 1, m);
    all[m].claimed = record
}

/* tenure_follow_record(), when it is the member's own claim that applies */
inline follow_claim(m) {
    heard = all[m].claimed;
    learn(m, heard);
    all[m].claimed = 0; all[m].is_log_late = 0;
    if
    :: all[m].known == heard && !all[m].is_serving ->
        heard = (record == heard -> predecessors : EVERYONE);
        hold(m, heard)
    :: else
    fi
}

/* role_wake(), lease_stalled() and tenure_doubt_if_unheard() */
inline wake(m) {
    all[m].is_paused = 0;
    if
    :: all[m].gap > STALL ->
        all[m].grant_age = 0; all[m].earlier_age = 0; all[m].aware_age = 0; all[m].whole_rounds = 0; all[m].calm = 0
    :: else
    fi;
    all[m].gap = 0;
    if
    :: all[m].round_age == LEASE ->
        all[m].is_in_doubt = 1; all[m].aware = BIT(m); all[m].whole_rounds = 0;
        all[m].has_written = 0; all[m].is_overtaken = 0
    :: else
    fi
}

/* It is left as role_new() will make it. */
inline crash(m) {
    drop_claim(m);
    all[m].is_down = 1; all[m].is_log_late = 0;
    all[m].known = 0; all[m].claimed = 0; all[m].dead = 0; all[m].waiting_answer = 0;
    all[m].grant_age = 0; all[m].earlier_age = 0; all[m].calm = 0;
    for (j : 0 .. N - 1) {
        all[m].asked_age[j] = 0; all[m].waiting_ask[j] = 0
    }
}

/* start_due_ms() and lease_earlier_end_ms() */
#define HAS_OUTWAITED(m) ((IS_MAJORITY(all[m].aware) || all[m].whole_rounds == SILENT) && all[m].aware_age == OUTWAIT)
#define MAY_START(m) ((IS_COMMITTED(all[m].known) || all[m].whole_rounds == SILENT) && \
                      (!(all[m].awaited & ~all[m].aware & ~all[m].dead) || HAS_OUTWAITED(m)))

/* So that states which differ only in these are searched once. */
inline forget_what_cannot_matter() {
    k = all[0].claimed || all[1].claimed || all[2].claimed || claims ||
        all[0].holds > all[0].is_serving || all[1].holds > all[1].is_serving || all[2].holds > all[2].is_serving;
    for (i : 0 .. N - 1) {
        if
        :: all[i].is_serving && !all[i].is_in_doubt ->
            all[i].aware = 0; all[i].aware_age = 0; all[i].awaited = 0; all[i].whole_rounds = 0
        :: else
        fi;
        all[i].calm = (claims -> all[i].calm : 0);
        if
        :: !claims && !all[i].claimed ->
            all[i].asked_age[0] = OUTWAIT; all[i].asked_age[1] = OUTWAIT; all[i].asked_age[2] = OUTWAIT
        :: else
        fi;
        if
        :: !k -> all[i].grant_age = 0; all[i].earlier_age = 0; all[i].gap = 0; all[i].dead = 0
        :: else
        fi
    }
}

/* What follows every step at once, as waiting could only make it safer: probes, the start of a tenure, and Sets. */
inline settle() {
    for (i : 0 .. N - 1) {
        for (k : 0 .. N - 1) {
            if
            :: RUNS(i) && all[k].is_down && (all[i].awaited & BIT(k) || all[i].known && MEMBER(all[i].known) == k) ->
                all[i].dead = all[i].dead | BIT(k)
            :: else
            fi
        }
        all[i].is_in_doubt = all[i].is_in_doubt && all[i].aware != EVERYONE && all[i].whole_rounds < SILENT;
        if
        :: RUNS(i) && all[i].holds && !all[i].is_serving && MAY_START(i) ->
            all[i].is_serving = 1;
            predecessors = (all[i].known == record -> 0 : predecessors)
        :: else
        fi;
        if
        :: RUNS(i) && MAY_WRITE(i) ->
            assert(!all[i].is_overtaken);
            all[i].has_written = 1;
            for (k : 0 .. N - 1) {
                all[k].is_overtaken = k != i && all[k].has_written
            }
        :: else
        fi
    }
    forget_what_cannot_matter();
    i = 0; j = 0; k = 0; granted = 0; heard = 0
}

inline tick() {
    for (i : 0 .. N - 1) {
        if
        :: all[i].is_down
        :: else ->
            AGE(all[i].grant_age, OUTWAIT); AGE(all[i].earlier_age, OUTWAIT); AGE(all[i].calm, PATIENCE);
            all[i].aware_age = (all[i].holds -> MIN(all[i].aware_age + 1, OUTWAIT) : 0);
            all[i].round_age = (all[i].has_asked -> MIN(all[i].round_age + 1, LEASE) : 0);
            all[i].gap = (all[i].is_paused -> MIN(all[i].gap + 1, STALL + 1) : 0);
            all[i].lease = (all[i].lease -> all[i].lease - 1 : 0);
            for (j : 0 .. N - 1) {
                AGE(all[i].asked_age[j], OUTWAIT)
            }
        fi
    }
}

#define STEP(guard, name, action) d_step { guard -> printf(name); printf(" %d\n", me); action; settle() }

proctype member(byte me) {
    do
    :: STEP(RUNS(me) && HAS_MAIL(me), "reads its mail:", read_mail(me))
    :: STEP(RUNS(me) && IS_ROUND_DUE(me), "asks for grants:", next_round(me))
    :: STEP(LISTENS(me) && claims && HAS_QUORUM && !all[me].claimed &&
            (!all[me].holds || all[me].is_serving && !IS_COMMITTED(all[me].known)),
            "commits a claim:", claims--; commit_claim(me))
    :: STEP(RUNS(me) && all[me].claimed, "applies its claim:", follow_claim(me))
    :: STEP(LISTENS(me) && claims && !all[me].holds && all[me].calm == PATIENCE && IS_VACANT(me),
            "claims without a quorum:", claims--; heard = BALLOT_AFTER(all[me].known, me); learn(me, heard); hold(me, 0))
    :: STEP(RUNS(me) && pauses, "is paused:", pauses--; all[me].is_paused = 1)
    :: STEP(RUNS(me) && pauses && all[me].claimed && !all[me].is_log_late,
            "loses the leader:", pauses--; all[me].is_log_late = 1)
    :: STEP(all[me].is_paused, "wakes:", wake(me))
    :: STEP(RUNS(me) && crashes, "crashes:", crashes--; crash(me))
    :: STEP(all[me].is_down, "starts:", all[me].is_down = 0)
    od
}

/* Member 0 has been master for long. */
init {
    if BUDGETS fi;
    d_step {
        for (i : 0 .. N - 1) {
            all[i].known = BALLOT_OF_EPOCH(1, 0); all[i].earlier_age = OUTWAIT; all[i].calm = PATIENCE;
            for (j : 0 .. N - 1) {
                all[i].asked_age[j] = OUTWAIT
            }
        }
        all[0].holds = 1; all[0].is_serving = 1;
        next_round(0);
        record = BALLOT_OF_EPOCH(1, 0)
    }
    atomic { run member(0); run member(1); run member(2) }
    do
    :: d_step { !IS_BUSY(0) && !IS_BUSY(1) && !IS_BUSY(2) -> printf("tick\n"); tick(); settle() }
    od
}
