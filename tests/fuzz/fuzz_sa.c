/* Each input is a few changes to well-formed requests, which go to an empty SA in turn. Each must be answered or
 * counted. A request is: which one to start from, its host, its length, a count, and that many pairs of offset and
 * byte. */
#include "unit/sa/rig.h"

enum { HEAD_BYTES = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Request well_formed(unsigned choice, unsigned host)
{
    static const uint8_t listed[] = {0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20,
                                     0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0xf3};
    Request multipath = {host, GET_MULTI, 0x3a, 3 << 19, .data = {[15] = 1, 1}};

    put_gid(multipath.data + 24, (Gid){PREFIX, GUID(1)});
    put_gid(multipath.data + 40, (Gid){PREFIX, GUID(4)});
    Request others[] = {path_request(host, 1),
                        multipath,
                        join_request(host, IPV4_GROUP(1), JOIN_FULL),
                        join_request(host, (Gid){0}, JOIN_FULL),
                        leave_request(host, IPV4_GROUP(1), JOIN_FULL),
                        service_request(host, SET, 1, 1),
                        service_request(host, DELETE, 1, 1),
                        alias_request(host, SET, 1, 1),
                        alias_request(host, DELETE, 1, 0),
                        inform_request(host, 0xffff, true),
                        inform_request(host, 0xffff, false)};

    choice %= sizeof listed + G_N_ELEMENTS(others);
    return choice < sizeof listed ? (Request){host, GET_TABLE, listed[choice], .sm_key = SA_KEY}
                                  : others[choice - sizeof listed];
}

/* Going back to the first view costs far less than a new SA. */
static Rig *emptied_rig(void)
{
    static void *state;
    static DbView *first;

    if (!state)
        rig_setup(&state);
    Rig *rig = state;

    if (!first)
        first = db_view_ref(rig->view);
    db_view_unref(rig->view);
    rig->view = db_view_ref(first);
    sa_follow(rig->sa, rig->now_ms, first);
    g_ptr_array_set_size(rig->answers, 0);
    g_ptr_array_set_size(rig->reports, 0);
    return rig;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    Rig *rig = emptied_rig();

    while (end - data >= HEAD_BYTES) {
        Request request = well_formed(data[0], data[1] % (SWITCH_B + 1));
        MadBuffer *buffer = rig_encode(rig, &request);
        unsigned changes = data[3];
        bool settles = data[1] & 0x80;

        buffer->size = data[2] ? data[2] : MAD_BYTES;
        for (data += HEAD_BYTES; changes && end - data >= 2; changes--, data += 2)
            buffer->mad[data[0]] = data[1];
        sa_receive(rig->sa, rig->now_ms, buffer);
        if (settles) {
            rig->now_ms += 500;
            rig_settle(rig);
        }
    }
    rig_settle(rig);
    SaCounters counters = sa_counters(rig->sa);

    assert_int_equal(counters.answered + counters.dropped, counters.received);
    for (unsigned i = 0; i < rig->answers->len; i++)
        assert_false(get_be(((MadBuffer *)rig->answers->pdata[i])->mad + 4, 2) & UMAD_STATUS_BUSY);
    return 0;
}
