#include "api/fabric/fault_board.h"

#include "api/cluster/status.h"
#include "base/clock.h"
#include "base/message.h"
#include "db/acknowledgements.h"
#include "db/format.h"

enum {
    ASK_INTERVAL_MS = 100, /* So that a storm of faults costs the master few answers. */
    ANSWER_PATIENCE_MS = 2000,
    FAULTS_FOR_0_2 = 20, /* A member of that version shows what the heartbeat lists. */
};

/* The master's list, and what its heartbeats say of it. */
typedef struct {
    FaultList *list; /* NULL if it has to be made again. */
    DbView *view;    /* That its acknowledgements are from. */
    int64_t expires_unix_ms;
    uint32_t open[SEVERITIES], acknowledged[SEVERITIES];
    char *shortfall;
    char *sentences[FAULTS_FOR_0_2];
    Pb__Heartbeat__Mark marks[FAULTS_FOR_0_2], *mark_pointers[FAULTS_FOR_0_2];
} Edition;

struct FaultBoard {
    const Role *role;
    ForwardSender send;
    void *user;

    GPtrArray *faults;
    bool has_new_faults;
    Edition own;

    FaultList *copy; /* Of a master's list, or NULL. */
    int asked_member;
    int64_t asked_ms, ask_at_ms;
};

FaultBoard *fault_board_new(const Role *role, ForwardSender send, void *user)
{
    return g_memdup2(&(FaultBoard){role, send, user, faults_new(), .has_new_faults = true}, sizeof(FaultBoard));
}

static void edition_clear(Edition *edition)
{
    g_clear_pointer(&edition->list, fault_list_unref);
    g_clear_pointer(&edition->view, db_view_unref);
}

void fault_board_free(FaultBoard *board)
{
    edition_clear(&board->own);
    g_clear_pointer(&board->copy, fault_list_unref);
    g_ptr_array_unref(board->faults);
    g_free(board);
}

/* Most reports share their faults with the last. */
void fault_board_take_faults(FaultBoard *board, GPtrArray *faults)
{
    g_autoptr(GPtrArray) last = board->faults;

    board->has_new_faults |= faults->len != last->len ||
                             (faults->len && memcmp(faults->pdata, last->pdata, faults->len * sizeof(void *)) != 0);
    board->faults = g_ptr_array_ref(faults);
}

static void note_entry(Edition *edition, size_t at)
{
    const Pb__FaultList__Entry *entry = edition->list->message->entries[at];

    (entry->acknowledged_until_unix_ms ? edition->acknowledged : edition->open)[entry->severity]++;
    if (entry->acknowledged_until_unix_ms)
        edition->expires_unix_ms = MIN(edition->expires_unix_ms, entry->acknowledged_until_unix_ms);
    if (at >= FAULTS_FOR_0_2)
        return;
    pb__heartbeat__mark__init(&edition->marks[at]);
    edition->marks[at].id = entry->id;
    edition->marks[at].severity = entry->severity;
    edition->marks[at].acknowledged_until_unix_ms = entry->acknowledged_until_unix_ms;
    edition->mark_pointers[at] = &edition->marks[at];
    edition->sentences[at] = entry->text;
}

static void make_edition(FaultBoard *board, const DbView *view)
{
    g_autoptr(GHashTable) acknowledgements = db_acknowledgements_get(view, role_unix_ms(board->role));
    Edition *edition = &board->own;

    edition_clear(edition);
    *edition = (Edition){fault_list_new(board->faults, acknowledgements), db_view_new(view), NEVER, .shortfall = ""};
    for (size_t i = 0; i < edition->list->message->n_entries; i++)
        note_entry(edition, i);
    for (unsigned i = 0; i < board->faults->len && !*edition->shortfall; i++)
        if (((Fault *)board->faults->pdata[i])->holds_up)
            edition->shortfall = ((Fault *)board->faults->pdata[i])->text;
    board->has_new_faults = false;
}

/* It is called on every turn of the master, so it makes the list again only if that may have changed. */
void fault_board_describe(FaultBoard *board, Pb__Heartbeat__Fabric *fabric)
{
    const DbView *view = role_committed_view(board->role);
    Edition *own = &board->own;

    if (board->has_new_faults || role_unix_ms(board->role) >= own->expires_unix_ms ||
        (own->view->digest != view->digest && db_acknowledgements_may_differ(own->view, view))) {
        make_edition(board, view);
    } else if (own->view->digest != view->digest) {
        db_view_unref(own->view);
        own->view = db_view_new(view);
    }
    fabric->faults_digest = own->list->digest;
    fabric->shortfall = own->shortfall;
    fabric->open_faults = own->open;
    fabric->acknowledged_by_severity = own->acknowledged;
    fabric->n_open_faults = fabric->n_acknowledged_by_severity = SEVERITIES;
    for (Severity severity = 0; severity < SEVERITIES; severity++)
        fabric->acknowledged_faults += own->acknowledged[severity];
    if (role_record(board->role)->format >= FORMAT_WITH_HOST_CARE)
        return;
    fabric->faults = own->sentences;
    fabric->marks = own->mark_pointers;
    fabric->n_faults = fabric->n_marks = MIN(own->list->message->n_entries, FAULTS_FOR_0_2);
}

static FaultList *list_with(const FaultBoard *board, uint64_t digest)
{
    if (board->own.list && board->own.list->digest == digest)
        return board->own.list;
    return board->copy && board->copy->digest == digest ? board->copy : NULL;
}

bool fault_board_is_behind(const FaultBoard *board)
{
    const Pb__Heartbeat__Fabric *fabric = status_fabric(board->role);

    return fabric && fabric->faults_digest && !list_with(board, fabric->faults_digest);
}

FaultList *fault_board_list(const FaultBoard *board)
{
    const Pb__Heartbeat__Fabric *fabric = status_fabric(board->role);

    if (!fabric || fault_board_is_behind(board))
        return NULL;
    return fabric->faults_digest ? fault_list_ref(list_with(board, fabric->faults_digest))
                                 : fault_list_of_heartbeat(fabric);
}

void fault_board_receive(FaultBoard *board, unsigned member, const Pb__Forward *forward)
{
    Pb__Forward answer = PB__FORWARD__INIT;

    if (forward->asks_faults && board->own.list) {
        answer.faults = message_field(board->own.list->packed);
        board->send(board->user, member, &answer);
    }
    if (!forward->faults.len)
        return;
    g_autoptr(GBytes) packed = g_bytes_new(forward->faults.data, forward->faults.len);

    g_clear_pointer(&board->copy, fault_list_unref);
    board->copy = fault_list_unpack(packed);
    board->ask_at_ms = board->asked_ms + ASK_INTERVAL_MS;
}

int64_t fault_board_run(FaultBoard *board, int64_t now_ms)
{
    int master = status_master(board->role);
    Pb__Forward question = PB__FORWARD__INIT;

    if (!fault_board_is_behind(board) || master == (int)role_cluster(board->role)->self)
        return NEVER;
    if (now_ms >= board->ask_at_ms || master != board->asked_member) {
        question.asks_faults = true;
        board->send(board->user, (unsigned)master, &question);
        board->asked_member = master;
        board->asked_ms = now_ms;
        board->ask_at_ms = now_ms + ANSWER_PATIENCE_MS;
    }
    return board->ask_at_ms;
}
