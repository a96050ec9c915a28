#include "qsmd/port_keeper.h"

#include <inttypes.h>

#include "base/error.h"

enum { RETRY_MS = 1000 };

static void on_lost(void *keeper)
{
    uv_async_send(&((PortKeeper *)keeper)->loss);
}

static void on_retry(uv_timer_t *timer);

static bool open_port(PortKeeper *keeper, GError **error)
{
    if (!umad_port_open(keeper->port, &keeper->choice, member_dispatch(keeper->member), on_lost, keeper, error))
        return false;
    g_message("port opened name=%s guid=0x%016" PRIx64, umad_port_name(keeper->port), umad_port_guid(keeper->port));
    keeper->is_open = true;
    g_clear_pointer(&keeper->problem, g_free);
    member_set_port(keeper->member, umad_port_guid(keeper->port), NULL);
    if (umad_port_is_provisional(keeper->port))
        uv_timer_start(&keeper->retry, on_retry, RETRY_MS, 0);
    return true;
}

static void do_without(PortKeeper *keeper, const char *problem)
{
    if (keeper->is_open)
        umad_port_close(keeper->port);
    keeper->is_open = false;
    uv_timer_start(&keeper->retry, on_retry, RETRY_MS, 0);
    if (g_strcmp0(problem, keeper->problem) == 0)
        return;
    g_warning("no port, so serving as a witness and looking for one reason=\"%s\"", problem);
    g_free(keeper->problem);
    keeper->problem = g_strdup(problem);
    member_set_port(keeper->member, 0, problem);
}

static void on_retry(uv_timer_t *timer)
{
    PortKeeper *keeper = timer->data;
    g_autoptr(GError) error = NULL;

    if (keeper->is_open && umad_port_choose_again(keeper->port, &keeper->choice)) {
        keeper->is_open = false;
        do_without(keeper, "another port has a link first");
    } else if (keeper->is_open && umad_port_is_provisional(keeper->port)) {
        uv_timer_start(timer, on_retry, RETRY_MS, 0);
    } else if (!keeper->is_open && !open_port(keeper, &error)) {
        do_without(keeper, error->message);
    }
}

static void on_loss(uv_async_t *loss)
{
    do_without(loss->data, "the InfiniBand device was removed");
}

void port_keeper_init(PortKeeper *keeper, uv_loop_t *loop, const Options *options)
{
    keeper->port = umad_port_new();
    keeper->choice = (PortChoice){options->ca_name, options->ca_port, options->guid};
    uv_timer_init(loop, &keeper->retry);
    uv_async_init(loop, &keeper->loss, on_loss);
    keeper->retry.data = keeper->loss.data = keeper;
}

bool port_keeper_start(PortKeeper *keeper, Member *member, bool may_wait, GError **error)
{
    g_autoptr(GError) cause = NULL;

    keeper->member = member;
    if (open_port(keeper, &cause))
        return true;
    if (!may_wait || !g_error_matches(cause, QSM_ERROR, QSM_ERROR_ABSENT)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    do_without(keeper, cause->message);
    return true;
}

void port_keeper_reopen_issm(PortKeeper *keeper)
{
    g_autoptr(GError) error = NULL;

    if (!keeper->is_open)
        return;
    g_message("opening issm again reason=\"the port lost its IsSM bit\"");
    if (!umad_port_reopen_issm(keeper->port, &error))
        do_without(keeper, error->message);
}

void port_keeper_stop(PortKeeper *keeper)
{
    umad_port_end(keeper->port);
    g_clear_pointer(&keeper->problem, g_free);
    uv_close((uv_handle_t *)&keeper->retry, NULL);
    uv_close((uv_handle_t *)&keeper->loss, NULL);
}
