#include "api/fabric/inquirer.h"

#include <inttypes.h>

#include "api/fabric/fabric_json.h"
#include "api/fabric/guid2lid.h"
#include "api/fabric/path.h"
#include "command/reply.h"
#include "command/request.h"
#include "sm/inquiry.h"
#include "sm/outage.h"
#include "sm/verify.h"

struct Inquirer {
    Sm *sm;
    InquiryAnswered answered;
    void *user;
    GQueue pending;
};

typedef struct {
    uint64_t id, duties_ended;
    int64_t deadline_ms;
    Pb__Request *request;

    uint64_t sweep; /* That it waits for, or 0. */
    json_t *json;   /* These two are its reply then. */
    char *message;
    Verification *verification;
    GBytes *import; /* The reply, once the commit has landed. */
} Inquiry;

static void inquiry_free(void *data)
{
    Inquiry *inquiry = data;

    message_clear(&inquiry->request);
    json_decref(inquiry->json);
    g_free(inquiry->message);
    g_clear_pointer(&inquiry->verification, verification_unref);
    g_bytes_unref(inquiry->import);
    g_free(inquiry);
}

/* Takes `json` and `message`. A sweep that is under way may have passed what was just asked, so it does not count. */
static GBytes *await_sweep(Sm *sm, Inquiry *inquiry, json_t *json, char *message)
{
    inquiry->sweep = inquiry_errands(sm)->sweeps_begun + 1;
    inquiry->json = json;
    inquiry->message = message;
    sm_request_sweep(sm);
    return NULL;
}

static GBytes *report_sweep(const Errands *errands, Inquiry *inquiry)
{
    json_t *json = g_steal_pointer(&inquiry->json);

    json_object_set_new(json, "sets", json_integer((json_int_t)errands->sets));
    json_object_set_new(json, "switches_behind", json_integer(errands->switches_behind));
    if (errands->switches_behind)
        return reply_new(EXIT_PENDING, json, "Committed, but %u of the switches did not take the tables; %s",
                         errands->switches_behind, "see qsmctl status.");
    return reply_new(EXIT_DONE, json, "%s", inquiry->message);
}

static GBytes *path(Sm *sm, Inquiry *inquiry)
{
    return path_reply(inquiry_fabric(sm), inquiry->request->operands[0], inquiry->request->operands[1]);
}

static GBytes *sweep(Sm *sm, Inquiry *inquiry)
{
    return await_sweep(sm, inquiry, json_object(), g_strdup("The sweep is done."));
}

static GBytes *reroute(Sm *sm, Inquiry *inquiry)
{
    bool is_dry_run = request_text(inquiry->request, "dry-run");
    Rebalancing change;

    if (!inquiry_reroute(sm, is_dry_run, &change))
        return NULL;
    json_t *json = json_pack("{sb sI so so}", "dry_run", is_dry_run, "blocks", (json_int_t)change.blocks, "before",
                             json_appraisal(&change.before), "after", json_appraisal(&change.after));
    g_autofree char *message =
        g_strdup_printf("Rerouting %s %" PRIu64 " table block%s.", is_dry_run ? "would change" : "changed",
                        change.blocks, plural(change.blocks));

    return is_dry_run ? reply_new(EXIT_DONE, json, "%s", message)
                      : await_sweep(sm, inquiry, json, g_steal_pointer(&message));
}

static GBytes *report_verification(const Verification *verification)
{
    json_t *differences = json_array();
    uint64_t count = verification->difference_count;

    for (unsigned i = 0; i < verification->differences->len; i++) {
        const Difference *difference = &g_array_index(verification->differences, Difference, i);
        json_t *row = json_port(&difference->place);

        json_object_set_new(row, "difference", json_string(difference->what));
        json_array_append_new(differences, row);
    }
    json_t *json = json_pack("{si sI so so}", "nodes", verification->nodes, "difference_count", (json_int_t)count,
                             "differences", differences, "routes", json_appraisal(&verification->routes));
    const RouteVerdict *verdict = &verification->routes.verdict;

    if (!count && appraisal_is_sound(&verification->routes))
        return reply_new(EXIT_DONE, json, "All %u nodes hold what is committed.", verification->nodes);
    return reply_new(EXIT_REFUSED, json, "Found %" PRIu64 " difference%s, %" PRIu64 " lost route%s and %s. %s", count,
                     plural(count), verdict->lost_routes, plural(verdict->lost_routes),
                     verdict->has_credit_loop ? "a credit loop" : "no credit loop",
                     count ? "A sweep now mends what it can; verify again, and see qsmctl status."
                           : "The devices hold what is committed; see qsmctl status.");
}

static GBytes *verify(Sm *sm, Inquiry *inquiry)
{
    if (!inquiry->verification)
        inquiry->verification = verify_start(sm);
    return inquiry->verification && inquiry->verification->is_done ? report_verification(inquiry->verification) : NULL;
}

static bool leads_to_host(const Port *port)
{
    return !port->node->sw || (port->peer && !port->peer->node->sw);
}

static GBytes *isolate(Sm *sm, Inquiry *inquiry, Port *port, const PortName *name, const char *text)
{
    g_autoptr(GPtrArray) losses = g_ptr_array_new();

    g_ptr_array_add(losses, port);
    g_auto(Outage) alone = outage_of(inquiry_fabric(sm), losses, false);
    g_auto(Outage) with_others = outage_of(inquiry_fabric(sm), losses, true);
    json_t *json = json_pack("{so sb so so}", "port", json_port(name), "isolated", !leads_to_host(port), "cut_off",
                             json_ports(alone.hosts), "cut_off_with_others", json_ports(with_others.hosts));
    g_autoptr(GString) message = g_string_new(text);

    if (leads_to_host(port))
        g_string_append(message, " has no link between switches, so there are no routes to move.");
    else if (alone.switches->len > !port->number)
        g_string_append(message, " is isolated, but keeps the routes that have no other way.");
    else
        g_string_append(message, " is isolated.");
    g_string_append_printf(message, " Unplugging it cuts off %u host port%s", alone.hosts->len,
                           plural(alone.hosts->len));
    if (with_others.hosts->len > alone.hosts->len)
        g_string_append_printf(message, ", or %u along with the other isolated and quarantined links",
                               with_others.hosts->len);
    g_string_append_c(message, '.');
    if (leads_to_host(port))
        return reply_new(EXIT_DONE, json, "%s", message->str);
    inquiry_isolate(sm, port);
    return await_sweep(sm, inquiry, json, g_strdup(message->str));
}

/* `port` is NULL for one that has left the fabric, and has just been released. */
static GBytes *release(Sm *sm, Inquiry *inquiry, Port *port, const PortName *name, const char *text)
{
    bool was_out = !port || (port->node->sw && inquiry_release(sm, port));
    json_t *json = json_pack("{so sb}", "port", json_port(name), "released", was_out);

    return was_out ? await_sweep(sm, inquiry, json, g_strdup_printf("%s is released.", text))
                   : reply_new(EXIT_DONE, json, "%s was neither isolated nor in quarantine.", text);
}

static GBytes *dismiss(Sm *sm, Inquiry *inquiry)
{
    const char *id = inquiry->request->operands[0];

    if (inquiry_errands(sm)->dismissal)
        return NULL;
    if (!inquiry_dismiss(sm, fault_id_parse(id)))
        return reply_new(EXIT_REFUSED, NULL, "No vanished switch or link has the id \"%s\"; see qsmctl status.", id);
    return await_sweep(sm, inquiry, json_object(), g_strdup_printf("Fault %s is dismissed.", id));
}

static GBytes *isolate_or_release(Sm *sm, Inquiry *inquiry)
{
    g_autoptr(GError) error = NULL;
    Port *port = port_find(inquiry_fabric(sm), inquiry->request->operands[0], NULL, &error);
    bool isolates = g_str_equal(inquiry->request->verb, "port isolate");
    PortName name = port ? port_name(port) : (PortName){0};

    if (!port && (isolates || !port_name_parse(inquiry->request->operands[0], &name) ||
                  !inquiry_release_absent(sm, name.node_guid, name.number)))
        return reply_new(EXIT_REFUSED, NULL, "%s", error->message);
    g_autofree char *text = port_name_text(&name);

    return (isolates ? isolate : release)(sm, inquiry, port, &name, text);
}

static GBytes *import_lids(Sm *sm, Inquiry *inquiry)
{
    bool is_dry_run = request_text(inquiry->request, "dry-run");

    if (inquiry->import)
        return inquiry_is_importing(sm) ? NULL : g_steal_pointer(&inquiry->import);
    if (!is_dry_run && inquiry_is_in_holdover(sm))
        return reply_new(EXIT_REFUSED, NULL, "Refused: there is no quorum to record the LIDs; see qsmctl status.");
    if (!inquiry_is_idle(sm))
        return NULL;
    g_autoptr(GBytes) text = request_data(inquiry->request, "guid2lid");

    if (!text)
        return reply_new(EXIT_REFUSED, NULL, "The request has no file; name one.");
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) lids = guid2lid_parse(inquiry->request->operands[0], text, warnings);
    g_autoptr(GArray) conflicts = g_array_new(FALSE, FALSE, sizeof(GuidLids));
    unsigned imported = inquiry_import_lids(sm, lids, is_dry_run, conflicts);

    inquiry->import = guid2lid_reply(lids, imported, conflicts, is_dry_run);
    return NULL;
}

/* Each returns the reply, or NULL to be called again, unless it waits for a sweep. */
static const struct {
    const char *verb;
    GBytes *(*advance)(Sm *sm, Inquiry *inquiry);
} inquiries[] = {
    {"path", path},
    {"sweep", sweep},
    {"reroute", reroute},
    {"verify", verify},
    {"fault dismiss", dismiss},
    {"lids import", import_lids},
    {"port isolate", isolate_or_release},
    {"port release", isolate_or_release},
};

static GBytes *advance(Sm *sm, Inquiry *inquiry)
{
    const Errands *errands = inquiry_errands(sm);

    if (!inquiry_fabric(sm) || errands->duties_ended != inquiry->duties_ended)
        return reply_new(EXIT_UNKNOWN, NULL, "The master changed, so it may or may not be done; run it again.");
    if (inquiry->sweep)
        return errands->last_whole_sweep >= inquiry->sweep ? report_sweep(errands, inquiry) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(inquiries); i++)
        if (g_str_equal(inquiries[i].verb, inquiry->request->verb))
            return inquiries[i].advance(sm, inquiry);
    g_assert_not_reached();
}

Inquirer *inquirer_new(Sm *sm, InquiryAnswered answered, void *user)
{
    Inquirer *inquirer = g_new(Inquirer, 1);

    *inquirer = (Inquirer){.sm = sm, .answered = answered, .user = user};
    return inquirer;
}

void inquirer_free(Inquirer *inquirer)
{
    g_queue_clear_full(&inquirer->pending, inquiry_free);
    g_free(inquirer);
}

void inquirer_submit(Inquirer *inquirer, int64_t now_ms, uint64_t id, GBytes *bytes)
{
    Pb__Request *request = message_unpack(&pb__request__descriptor, bytes);
    Inquiry *inquiry = g_new(Inquiry, 1);

    *inquiry = (Inquiry){.id = id,
                         .duties_ended = inquiry_errands(inquirer->sm)->duties_ended,
                         .deadline_ms = now_ms + request->timeout_ms,
                         .request = request};
    g_queue_push_tail(&inquirer->pending, inquiry);
}

static bool has_begun(const Inquiry *inquiry)
{
    return inquiry->sweep || inquiry->verification || inquiry->import;
}

bool inquirer_run(Inquirer *inquirer, int64_t now_ms)
{
    bool has_left_work = false;

    for (GList *link = inquirer->pending.head, *next; link; link = next) {
        Inquiry *inquiry = link->data;
        bool had_begun = has_begun(inquiry), is_overdue = now_ms > inquiry->deadline_ms;
        g_autoptr(GBytes) reply = is_overdue ? NULL : advance(inquirer->sm, inquiry);

        next = link->next;
        has_left_work |= has_begun(inquiry) && !had_begun;
        if (reply)
            inquirer->answered(inquirer->user, inquiry->id, reply);
        if (reply || is_overdue) {
            g_queue_delete_link(&inquirer->pending, link);
            inquiry_free(inquiry);
        }
    }
    return has_left_work;
}
