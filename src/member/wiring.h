/* member/wiring.h: a Member's parts, and the messages between its threads. Private to member/. */
#pragma once
#include "api/commands.h"
#include "api/fabric/inquirer.h"
#include "db/kinds.h"
#include "member/member.h"
#include "replica/journal.h"
#include "sa/sa.h"
#include "sm/sm.h"

enum { CHANNEL_HEARTBEAT, CHANNEL_LOG, CHANNEL_COMMAND };
enum { TAG_ROLE = 1, TAG_SWEEP };

/* A call from one thread to another. `handle` says which field of each union is set. */
typedef struct Message Message;
struct Message {
    void (*handle)(Member *member, int64_t now_ms, Message *message);
    union {
        uint64_t request_id, port_guid, fence_token;
        bool only_records;
        Writer writer;
        MemberThread pinged;
        ListVerdict verdict;
        Tenure tenure;
        struct {
            unsigned seat;
            uint8_t channel;
        } peer;
        struct {
            unsigned seat;
            bool is_up;
        } link;
        struct {
            unsigned seat, rank;
        } death;
        struct {
            unsigned seat;
            Testimony testimony;
        } witness;
        struct {
            Writer writer;
            uint64_t epoch;
        } claim;
        struct {
            Writer writer;
            uint64_t fence_token;
        } commit;
        struct {
            Writer writer;
            bool is_committed;
        } outcome;
        struct {
            SmDuty duty;
            uint64_t fence_token;
        } assignment;
        struct {
            SmpData data;
            uint16_t source_lid;
        } notice;
    };
    union {
        void *owned;
        GBytes *bytes;
        char *text;
        DbView *view;
        DbBatch *batch;
        GPtrArray *parts;
        GArray *managers;
        Cluster *cluster;
        JournalState *journal;
        FabricReport *report;
        EditResult *edit;
        Pb__Request *offer;
    };
    GDestroyNotify free_owned; /* Called after `handle`, unless that has stolen the pointer. */
};

typedef struct {
    Member *member;
    MemberThread thread;
    GAsyncQueue *messages;
    MadQueue *mads;    /* NULL for the log. */
    int64_t pinged_ms; /* The control thread's: since when it has awaited an answer, or 0. */
} Mailbox;

struct Member {
    const Options *options;
    MemberHooks hooks;
    MadDevice *device;
    MadDispatch *dispatch;
    Mailbox mailboxes[THREADS];

    /* The control thread's. */
    Vl15 *role_vl15;
    Role *role;
    Commands *commands;
    FabricReport *sweep_report, *sa_report; /* The latest of each. */
    MadQueue *sm_infos; /* Apart from answers, so that a flood of requests cannot crowd those out. */
    int last_master;    /* -1 until there has been one. */
    uint64_t failovers;
    int64_t turn_ms, ping_at_ms;
    bool is_closing;

    /* The log thread's. */
    Journal *journal;
    uint64_t sa_tenure; /* As last passed on. */

    /* The sweep thread's. */
    Vl15 *sweep_vl15;
    Sm *sm;
    Editor *editor;
    Inquirer *inquirer;
    MadQueue *traps;

    /* The SA thread's. */
    Sa *sa;

    /* Copies for `status`, as of each thread's last turn. */
    GMutex counters_lock;
    Vl15Counters sweep_counters;
    SaCounters sa_counters;
    DbView *view;
};

void post(Member *member, MemberThread thread, Message message);
Message with_bytes(Message message, GBytes *bytes);
void wake_mailbox(void *mailbox);
/* Encodes on the caller's thread, which takes long for a large batch. Takes the batch. */
void post_commit(Member *member, Writer writer, uint64_t epoch, bool is_claim, DbBatch *batch);
void post_report(Member *member, Writer writer, FabricReport *report); /* The sweep's or the SA's. Borrows it. */
void post_members(void *member, ListVerdict verdict, const Cluster *cluster);
void post_inquiry(void *member, uint64_t id, GBytes *request);
void post_answer(void *member, uint64_t id, GBytes *reply);

/* Each thread's file: its cores, its turn, and the messages that the others may send it. */
void control_start(Member *member, int64_t now_ms, const MemberSetup *setup);
int64_t control_turn(Member *member, int64_t now_ms);
void control_take_publication(Member *member, int64_t now_ms, Message *message);
void control_take_commit(Member *member, int64_t now_ms, Message *message);
void control_take_edit(Member *member, int64_t now_ms, Message *message);
void control_send_for_log(Member *member, int64_t now_ms, Message *message);
void control_take_recovery(Member *member, int64_t now_ms, Message *message);
void control_take_closed(Member *member, int64_t now_ms, Message *message);

void log_start(Member *member, int64_t now_ms, const MemberSetup *setup);
int64_t log_turn(Member *member, int64_t now_ms);
void log_take_message(Member *member, int64_t now_ms, Message *message);
void log_take_link(Member *member, int64_t now_ms, Message *message);
void log_take_death(Member *member, int64_t now_ms, Message *message);
void log_take_tenure(Member *member, int64_t now_ms, Message *message);
void log_take_duty(Member *member, int64_t now_ms, Message *message);
void log_take_testimony(Member *member, int64_t now_ms, Message *message);
void log_recover(Member *member, int64_t now_ms, Message *message);
void log_close(Member *member, int64_t now_ms, Message *message);

void sweep_start(Member *member, int64_t now_ms, const MemberSetup *setup);
int64_t sweep_turn(Member *member, int64_t now_ms);
void sweep_take_view(Member *member, int64_t now_ms, Message *message);
void sweep_take_commit(Member *member, int64_t now_ms, Message *message);
void sweep_take_duty(Member *member, int64_t now_ms, Message *message);
void sweep_take_port(Member *member, int64_t now_ms, Message *message);
void sweep_take_edit(Member *member, int64_t now_ms, Message *message);

void admin_start(Member *member, int64_t now_ms, const MemberSetup *setup);
int64_t admin_turn(Member *member, int64_t now_ms);
void admin_take_view(Member *member, int64_t now_ms, Message *message);
void admin_take_commit(Member *member, int64_t now_ms, Message *message);
void admin_take_epoch(Member *member, int64_t now_ms, Message *message);
void admin_take_notice(Member *member, int64_t now_ms, Message *message);
void admin_take_managers(Member *member, int64_t now_ms, Message *message);

void watchdog_run(Member *member, int64_t now_ms); /* On the control thread. */
json_t *member_counters(void *member);
void count_failovers(Member *member); /* On the control thread. */
void share_view(Member *member, DbView *view);
