#include "mad/sa_layout.h"

#include <endian.h>
#include <glib.h>
#include <string.h>

enum { CODES = 64, PKEY_NUMBER = 0x7fff, RATE_SLOWEST = 2 };

static const uint32_t rates_mbps[] = {
    [2] = 2500, 10000, 30000,  5000,   20000,  40000, 60000, 80000,  120000, 14000,  56000,   112000,
    168000,     25000, 100000, 200000, 300000, 28000, 50000, 400000, 600000, 800000, 1200000,
};

#define FOR_EACH_COMPONENT(component, layout, mask)                                                                    \
    for (uint64_t rest = (mask) & ((UINT64_C(1) << (layout)->count) - 1);                                              \
         rest && ((component) = &(layout)->components[__builtin_ctzll(rest)]); rest &= rest - 1)

unsigned sa_mtu_bytes(uint8_t mtu)
{
    return mtu >= SA_MTU_256 && mtu <= SA_MTU_4096 ? 128U << mtu : 0;
}

uint32_t sa_rate_mbps(uint8_t rate)
{
    return rate < G_N_ELEMENTS(rates_mbps) ? rates_mbps[rate] : 0;
}

uint8_t sa_rate_within(uint32_t mbps)
{
    uint8_t best = RATE_SLOWEST;

    for (uint8_t rate = RATE_SLOWEST; rate < G_N_ELEMENTS(rates_mbps) && rates_mbps[best] != mbps; rate++)
        if (rates_mbps[rate] <= mbps && rates_mbps[rate] > rates_mbps[best])
            best = rate;
    return best;
}

static uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return be64toh(word);
}

static void store_word(uint8_t *bytes, uint64_t value)
{
    memcpy(bytes, &(uint64_t){htobe64(value)}, sizeof value);
}

static uint64_t get_number(const SaData *data, const SaComponent *component)
{
    return load_word(data->bytes + component->bit / 8) << component->bit % 8 >> (64 - component->bits);
}

static void set_number(SaData *data, const SaComponent *component, uint64_t value)
{
    uint8_t *bytes = data->bytes + component->bit / 8;
    unsigned shift = 64U - component->bits - component->bit % 8U;
    uint64_t place = UINT64_MAX >> (64 - component->bits) << shift;

    store_word(bytes, (load_word(bytes) & ~place) | (value << shift & place));
}

/* Into bits that may be written already. Narrow stores: a word that overlaps the last one has to wait for it. */
static void encode_number(SaData *data, const SaComponent *component, uint64_t value)
{
    uint8_t *bytes = data->bytes + component->bit / 8;
    unsigned end = component->bit % 8U + component->bits;

    if (end <= 8) {
        unsigned place = ((1U << component->bits) - 1) << (8 - end);

        *bytes = (uint8_t)((*bytes & ~place) | (value << (8 - end) & place));
    } else if (end == 16 && component->bits == 16) {
        memcpy(bytes, &(uint16_t){htobe16((uint16_t)value)}, sizeof(uint16_t));
    } else if (component->bits == 64) {
        store_word(bytes, value);
    } else {
        set_number(data, component, value);
    }
}

static uint64_t get_member(const void *member, size_t size)
{
    return size == 1   ? *(const uint8_t *)member
           : size == 2 ? *(const uint16_t *)member
           : size == 4 ? *(const uint32_t *)member
                       : *(const uint64_t *)member;
}

static void set_member(void *member, size_t size, uint64_t value)
{
    if (size == 1)
        *(uint8_t *)member = (uint8_t)value;
    else if (size == 2)
        *(uint16_t *)member = (uint16_t)value;
    else if (size == 4)
        *(uint32_t *)member = (uint32_t)value;
    else
        *(uint64_t *)member = value;
}

static bool is_wide(const SaComponent *component)
{
    return component->rule == SA_GID || component->rule == SA_BYTES || component->rule == SA_TEXT;
}

static bool has_selector(const SaComponent *component)
{
    return component->rule >= SA_MTU;
}

void sa_encode(const SaLayout *layout, const void *plain, SaData *data)
{
    const SaComponent *end = layout->components + layout->count;

    memset(data->bytes, 0, layout->wire_size + sizeof(uint64_t));
    if (layout->attribute.size)
        memcpy(data->bytes + layout->attribute.at, (const uint8_t *)plain + layout->attribute.offset,
               layout->attribute.size);
    for (const SaComponent *component = layout->components; component < end; component++) {
        const void *member = (const uint8_t *)plain + component->offset;
        uint8_t *bytes = data->bytes + component->bit / 8;

        if (!component->size)
            continue;
        if (component->rule == SA_GID) {
            store_word(bytes, ((const SaGid *)member)->prefix);
            store_word(bytes + sizeof(uint64_t), ((const SaGid *)member)->id);
        } else if (is_wide(component)) {
            memcpy(bytes, member, component->size);
        } else if (has_selector(component)) { /* The two share a byte, and a record states an exact value. */
            *bytes = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, *(const uint8_t *)member);
        } else if (get_member(member, component->size)) {
            encode_number(data, component, get_member(member, component->size));
        }
    }
}

void sa_decode(const SaLayout *layout, uint64_t mask, const SaData *data, void *plain)
{
    const SaComponent *component;

    memset(plain, 0, layout->plain_size);
    FOR_EACH_COMPONENT(component, layout, mask)
    {
        void *member = (uint8_t *)plain + component->offset;
        const uint8_t *bytes = data->bytes + component->bit / 8;

        if (!component->size)
            continue;
        if (component->rule == SA_GID)
            *(SaGid *)member = (SaGid){load_word(bytes), load_word(bytes + sizeof(uint64_t))};
        else if (is_wide(component))
            memcpy(member, bytes, component->size);
        else
            set_member(member, component->size, get_number(data, component));
    }
}

void sa_erase(const SaLayout *layout, uint64_t mask, SaData *data)
{
    const SaComponent *component;

    FOR_EACH_COMPONENT(component, layout, mask)
    {
        if (is_wide(component))
            memset(data->bytes + component->bit / 8, 0, component->bits / 8);
        else
            set_number(data, component, 0);
    }
}

size_t sa_extent(const SaLayout *layout, uint64_t mask)
{
    const SaComponent *component;
    size_t bits = 0;

    FOR_EACH_COMPONENT(component, layout, mask)
    {
        bits = MAX(bits, (size_t)component->bit + component->bits);
    }
    return (bits + 7) / 8;
}

void sa_copy(const SaLayout *layout, unsigned component, const SaData *data, const SaLayout *to_layout,
             unsigned to_component, SaData *to)
{
    set_number(to, &to_layout->components[to_component], get_number(data, &layout->components[component]));
}

/* What a code stands for, in an order that can be compared. 0 if it is invalid. */
static uint32_t magnitude(const SaComponent *component, uint64_t code)
{
    if (component->rule == SA_MTU)
        return sa_mtu_bytes((uint8_t)code);
    return component->rule == SA_RATE ? sa_rate_mbps((uint8_t)code) : (uint32_t)code + 1;
}

static bool is_selected(const SaLayout *layout, const SaComponent *component, uint64_t mask, const SaData *query,
                        uint64_t code)
{
    if (!(mask >> (component - 1 - layout->components) & 1))
        return true;
    uint32_t wanted = magnitude(component, get_number(query, component)), offered = magnitude(component, code);

    switch (get_number(query, component - 1)) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return wanted && offered > wanted;
    case UMAD_SA_SELECTOR_LESS_THAN:
        return offered < wanted;
    case UMAD_SA_SELECTOR_EXACTLY:
        return offered == wanted;
    default:
        return true;
    }
}

static bool component_matches(const SaLayout *layout, const SaComponent *component, uint64_t mask, const SaData *query,
                              const SaData *record)
{
    switch (component->rule) {
    case SA_IGNORED:
        break;
    case SA_NUMBER:
        return get_number(query, component) == get_number(record, component);
    case SA_GID:
    case SA_BYTES:
        return memcmp(query->bytes + component->bit / 8, record->bytes + component->bit / 8, component->bits / 8) == 0;
    case SA_TEXT:
        return strncmp((const char *)query->bytes + component->bit / 8,
                       (const char *)record->bytes + component->bit / 8, component->bits / 8) == 0;
    case SA_CAPABILITIES:
        return get_number(query, component) ==
               (get_number(record, component) & (mask & SA_MATCH_BITWISE ? get_number(query, component) : UINT64_MAX));
    case SA_PKEY:
        return !((get_number(query, component) ^ get_number(record, component)) & PKEY_NUMBER);
    case SA_REQUIRED:
        return !(get_number(query, component) & ~get_number(record, component));
    case SA_MTU:
    case SA_RATE:
    case SA_LIFETIME:
        return is_selected(layout, component, mask, query, get_number(record, component));
    }
    return true;
}

bool sa_matches(const SaLayout *layout, uint64_t mask, const SaData *query, const SaData *record)
{
    const SaComponent *component;

    FOR_EACH_COMPONENT(component, layout, mask)
    {
        if (!component_matches(layout, component, mask, query, record))
            return false;
    }
    return true;
}

void sa_narrow(const SaLayout *layout, uint64_t mask, const SaData *query, SaData *record)
{
    const SaComponent *component;

    FOR_EACH_COMPONENT(component, layout, mask)
    {
        if (!has_selector(component) || component_matches(layout, component, mask, query, record))
            continue;
        uint32_t most = magnitude(component, get_number(record, component)), best = 0;

        for (unsigned code = 0; code < CODES; code++) {
            uint32_t each = magnitude(component, code);

            if (each > best && each < most && is_selected(layout, component, mask, query, code)) {
                best = each;
                set_number(record, component, code);
            }
        }
    }
}
