/* Each input is a MAD that arrives as a trap. It goes through the decoders, and on to an untrusted subscriber. */
#include "mad/describe.h"
#include "sa/reports.h"
#include "unit/sa/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Rig *subscribed_rig(void)
{
    static void *state;
    Request vendors;

    if (!state) {
        rig_setup(&state);
        vendors = inform_request(1, 0xffff, true);
        vendors.data[22] = 0;
        assert_answer(state, inform_request(1, 0xffff, true), 0);
        assert_answer(state, vendors, 0);
    }
    return state;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *mad = g_memdup2(data, size);
    Rig *rig = subscribed_rig();
    uint16_t status;
    Smp smp;

    g_free(mad_describe(mad, size));
    if (!smp_decode(mad, size, &smp, &status))
        return 0;
    Notice notice = notice_decode(&smp.data);

    smp_make_repress(mad, 1);
    sa_take_notice(rig->sa, rig->now_ms, &smp.data, notice.issuer_lid % 64);
    rig_settle(rig);
    if (rig->reports->len) {
        assert_false(notice.is_generic && notice.trap >= 256 && notice.trap <= 259);
        assert_memory_equal(((MadBuffer *)rig->reports->pdata[0])->mad + 56 + 8, smp.data.bytes + 8,
                            SMP_DATA_BYTES - 8);
    }
    g_ptr_array_set_size(rig->reports, 0);
    rig->now_ms += REPORT_MAX_AGE_MS + 1;
    rig_settle(rig);
    return 0;
}
