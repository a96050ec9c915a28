/* fabric/wire.h: MAD layouts, private to the model. They are stated here again so that it judges independently. */
#pragma once
#include <infiniband/mad.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAD_BYTES = 256, MAD_HEADER_BYTES = 24, RMPP_HEADER_END = 36, SA_HEADER_END = 56, SMP_DATA_BYTES = 64 };

enum { /* Offsets in a MAD. */
       AT_BASE_VERSION = 0,
       AT_CLASS = 1,
       AT_CLASS_VERSION = 2,
       AT_METHOD = 3,
       AT_STATUS = 4,
       AT_HOP_POINTER = 6,
       AT_HOP_COUNT = 7,
       AT_TID = 8,
       AT_ATTRIBUTE = 16,
       AT_MODIFIER = 20,
       AT_MKEY = 24,
       AT_DR_SLID = 32,
       AT_DR_DLID = 34,
       AT_SMP_DATA = 64,
       AT_PATH = 128,
       AT_RETURN_PATH = 192,
       AT_RMPP_VERSION = 24,
       AT_RMPP_TYPE = 25,
       AT_RMPP_FLAGS = 26,
       AT_RMPP_SEGMENT = 28,
       AT_RMPP_LENGTH = 32,
       AT_SA_KEY = 36,
       AT_SA_OFFSET = 44,
       AT_SA_MASK = 48,
};

enum { CLASS_SMP = 0x01, CLASS_SA = 0x03, CLASS_DIRECTED = 0x81 };

enum {
    METHOD_GET = 0x01,
    METHOD_SET = 0x02,
    METHOD_SEND = 0x03,
    METHOD_TRAP = 0x05,
    METHOD_REPORT = 0x06,
    METHOD_REPRESS = 0x07,
    METHOD_GET_TABLE = 0x12,
    METHOD_GET_MULTI = 0x14,
    METHOD_DELETE = 0x15,
    METHOD_RESPONSE = 0x80,
    METHOD_GET_RESPONSE = 0x81,
};

enum { STATUS_BUSY = 0x0001, STATUS_BAD_VERSION = 0x0004, STATUS_UNSUPPORTED = 0x000C, STATUS_INVALID = 0x001C };
enum { STATUS_RETURNING = 0x8000 }; /* The direction bit of a directed SMP. */
enum { RMPP_ACTIVE = 1, RMPP_FIRST = 2, RMPP_LAST = 4 };
enum { PHYSICAL_SLEEP = 1, PHYSICAL_POLLING, PHYSICAL_DISABLED, PHYSICAL_TRAINING, PHYSICAL_UP };
enum { FIRST_MLID = 0xC000, PERMISSIVE_LID = 0xFFFF, NO_ROUTE = 255, MAX_HOPS = 63 };
enum { PKEY_FULL = 0x8000, PKEY_BASE = 0x7FFF };

static inline uint64_t load(const uint8_t *bytes, unsigned size)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static inline uint16_t load16(const uint8_t *bytes)
{
    return (uint16_t)load(bytes, 2);
}

static inline void store(uint8_t *bytes, unsigned size, uint64_t value)
{
    for (; size > 0; value >>= 8)
        bytes[--size] = (uint8_t)value;
}

static inline uint32_t field(const uint8_t *data, enum MAD_FIELDS name)
{
    return mad_get_field((void *)data, 0, name);
}

static inline void set_field(uint8_t *data, enum MAD_FIELDS name, uint32_t value)
{
    mad_set_field(data, 0, name, value);
}

static inline bool is_smp(const uint8_t *mad)
{
    return mad[AT_CLASS] == CLASS_SMP || mad[AT_CLASS] == CLASS_DIRECTED;
}

static inline bool is_response(const uint8_t *mad)
{
    return (mad[AT_METHOD] & METHOD_RESPONSE) || mad[AT_METHOD] == METHOD_REPRESS;
}

static inline void start_mad(uint8_t *mad, uint8_t mgmt_class, uint8_t method, uint16_t attribute, uint64_t tid)
{
    mad[AT_BASE_VERSION] = 1;
    mad[AT_CLASS] = mgmt_class;
    mad[AT_CLASS_VERSION] = mgmt_class == CLASS_SA ? 2 : 1;
    mad[AT_METHOD] = method;
    store(mad + AT_TID, 8, tid);
    store(mad + AT_ATTRIBUTE, 2, attribute);
    if (mgmt_class == CLASS_DIRECTED)
        store(mad + AT_DR_SLID, 4, UINT32_MAX);
}

static inline void make_get_response(uint8_t *mad, uint16_t status)
{
    mad[AT_METHOD] = METHOD_GET_RESPONSE;
    store(mad + AT_STATUS, 2, mad[AT_CLASS] == CLASS_DIRECTED ? status | STATUS_RETURNING : status);
}
