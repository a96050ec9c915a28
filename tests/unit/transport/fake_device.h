/* fake_device.h: a MadDevice on virtual time that keeps what is sent, and the MADs that could come back. */
#pragma once
#include "transport/device.h"

typedef struct {
    MadDevice device;
    int64_t now_ms;
    int failure;     /* What a send returns. */
    GPtrArray *sent; /* MadBuffer, with the timeout in its header. */
} FakeDevice;

void fake_device_init(FakeDevice *fake);
void fake_device_clear(FakeDevice *fake);

MadBuffer *fake_sent(const FakeDevice *fake, unsigned index);
Smp fake_sent_smp(const FakeDevice *fake, unsigned index);
struct ib_user_mad *umad_header(MadBuffer *buffer);

/* The caller releases these. */
MadBuffer *make_mad(uint8_t mgmt_class, uint8_t method, uint16_t attribute, size_t size);
MadBuffer *make_answer(const MadBuffer *request, uint16_t status);
MadBuffer *make_timeout(const MadBuffer *request); /* As the kernel gives it: the MAD header alone. */
