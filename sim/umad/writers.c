#include "umad/writers.h"

#include "fabric/client.h"

#include <infiniband/umad_sm.h>
#include <inttypes.h>

/* The writes of one program, with no other's between them. */
typedef struct {
    const FabProcess *process;
    int64_t start_us;
    uint64_t sets, replies;
} Turn;

struct Writers {
    const Fab *fab;
    GArray *turns;
};

/* A Set can land after later ones, so it is placed by when it was sent. */
static Turn *turn_of(Writers *writers, const FabProcess *process, int64_t sent_us)
{
    GArray *turns = writers->turns;
    unsigned place = turns->len;

    while (place && g_array_index(turns, Turn, place - 1).start_us > sent_us)
        place--;
    if (place && g_array_index(turns, Turn, place - 1).process == process)
        return &g_array_index(turns, Turn, place - 1);
    if (place == turns->len || g_array_index(turns, Turn, place).process != process)
        g_array_insert_val(turns, place, ((Turn){.process = process}));
    g_array_index(turns, Turn, place).start_us = sent_us;
    return &g_array_index(turns, Turn, place);
}

static void on_set(void *writers, const FabSet *set)
{
    if (set->attribute != UMAD_SM_ATTR_SM_INFO)
        turn_of(writers, set->sender, set->sent_us)->sets++;
}

static void on_sa_response(void *user, const FabProcess *sender, const struct ib_user_mad *umad,
                           G_GNUC_UNUSED size_t length)
{
    Writers *writers = user;

    if (!((const struct umad_hdr *)umad->data)->status)
        turn_of(writers, sender, fab_now(writers->fab))->replies++;
}

Writers *writers_new(Fab *fab)
{
    Writers *writers = g_new(Writers, 1);

    *writers = (Writers){fab, g_array_new(FALSE, FALSE, sizeof(Turn))};
    fab_observe(fab, &(FabObserver){on_set, on_sa_response, .user = writers});
    return writers;
}

void writers_free(Writers *writers)
{
    g_array_unref(writers->turns);
    g_free(writers);
}

void writers_show(const Writers *writers, GString *output)
{
    for (unsigned i = 0; i < writers->turns->len; i++) {
        const Turn *turn = &g_array_index(writers->turns, Turn, i);

        g_string_append_printf(output, "writer client=%s start_ms=%" PRId64 " sets=%" PRIu64 " replies=%" PRIu64 "\n",
                               fab_process_name(turn->process), turn->start_us / FAB_MS, turn->sets, turn->replies);
    }
}
