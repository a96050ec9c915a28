#include "fake_device.h"

#include <errno.h>
#include <string.h>

#include "unit/testing.h"

static MadBuffer *duplicate(const MadBuffer *buffer, size_t size)
{
    MadBuffer *copy = mad_buffer_new(size);

    memcpy(copy->header, buffer->header, sizeof copy->header);
    memcpy(copy->mad, buffer->mad, size);
    return copy;
}

struct ib_user_mad *umad_header(MadBuffer *buffer)
{
    return (struct ib_user_mad *)buffer->header;
}

static int fake_send(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    FakeDevice *fake = (FakeDevice *)device;

    if (!fake->failure) {
        MadBuffer *copy = duplicate(buffer, buffer->size);

        umad_header(copy)->timeout_ms = (uint32_t)timeout_ms;
        g_ptr_array_add(fake->sent, copy);
    }
    return fake->failure;
}

static int64_t fake_now_ms(MadDevice *device)
{
    return ((FakeDevice *)device)->now_ms;
}

void fake_device_init(FakeDevice *fake)
{
    fake->device.send = fake_send;
    fake->device.now_ms = fake_now_ms;
    fake->now_ms = 1000;
    fake->sent = g_ptr_array_new_with_free_func((GDestroyNotify)mad_buffer_release);
}

void fake_device_clear(FakeDevice *fake)
{
    g_ptr_array_unref(fake->sent);
}

MadBuffer *fake_sent(const FakeDevice *fake, unsigned index)
{
    assert_true(index < fake->sent->len);
    return g_ptr_array_index(fake->sent, index);
}

Smp fake_sent_smp(const FakeDevice *fake, unsigned index)
{
    const MadBuffer *buffer = fake_sent(fake, index);
    uint16_t status = 0;
    Smp smp;

    assert_true(smp_decode(buffer->mad, buffer->size, &smp, &status));
    return smp;
}

MadBuffer *make_mad(uint8_t mgmt_class, uint8_t method, uint16_t attribute, size_t size)
{
    MadBuffer *buffer = mad_buffer_new(size);

    *(struct umad_hdr *)buffer->mad = (struct umad_hdr){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = mgmt_class,
        .class_version = mgmt_class == UMAD_CLASS_SUBN_ADM ? 2 : 1,
        .method = method,
        .attr_id = htobe16(attribute),
    };
    return buffer;
}

MadBuffer *make_answer(const MadBuffer *request, uint16_t status)
{
    MadBuffer *answer = duplicate(request, MAD_BYTES);

    smp_make_response(answer->mad, status, &(SmpData){.bytes = {0xa5}});
    ((struct umad_hdr *)answer->mad)->tid |= htobe64(UINT64_C(0x77) << 32); /* The kernel's half. */
    return answer;
}

MadBuffer *make_timeout(const MadBuffer *request)
{
    MadBuffer *timeout = duplicate(request, sizeof(struct umad_hdr));

    umad_header(timeout)->status = ETIMEDOUT;
    return timeout;
}
