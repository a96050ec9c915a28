/* What a host asks of the subnet administrator. */
#include <infiniband/umad_sa_mcm.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe.h"

enum {
    PATH_DGID = 1 << 2,
    PATH_SGID = 1 << 3,
    PATH_REVERSIBLE = 1 << 11,
    PATH_NUMB_PATH = 1 << 12,
    PATH_PKEY = 1 << 13
};
enum { SERVICE_KEY_FIELDS = 0x7, SERVICE_LEASE = 1 << 4, SERVICE_NAME = 1 << 6 };
enum { SERVICE_REGISTER = SERVICE_KEY_FIELDS | SERVICE_LEASE | SERVICE_NAME };
enum {
    DEFAULT_PKEY = 0xffff,
    MEMBER_LEAVE = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID | UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
    MEMBER_JOIN = MEMBER_LEAVE | UMAD_SA_MCM_COMP_MASK_PKEY, /* 0x10083, which cannot create a group. */
    MEMBER_CREATE = MEMBER_JOIN | UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS | UMAD_SA_MCM_COMP_MASK_SL |
                    UMAD_SA_MCM_COMP_MASK_FLOW_LABEL,
};

static uint32_t tid;
static volatile sig_atomic_t stopped;

static void get_local(uint16_t attribute, uint8_t *data)
{
    smp_must_get(&(Path){0}, attribute, 0, 1, data);
}

static int sm_lid(void)
{
    uint8_t info[SMP_DATA];

    get_local(UMAD_SM_ATTR_PORT_INFO, info);
    return field(info, IB_PORT_SMLID_F);
}

static uint64_t own_guid(void)
{
    uint8_t info[SMP_DATA];

    get_local(UMAD_SM_ATTR_NODE_INFO, info);
    return mad_get_field64(info, 0, IB_NODE_PORT_GUID_F);
}

int run_local(int unused G_GNUC_UNUSED)
{
    uint8_t info[SMP_DATA];
    uint16_t pkeys[SMP_DATA / 2];

    get_local(UMAD_SM_ATTR_PORT_INFO, info);
    get_local(UMAD_SM_ATTR_PKEY_TABLE, (uint8_t *)pkeys);
    printf("{\"guid\":" GUID_JSON ",\"lid\":%d,\"sm_lid\":%d,\"pkeys\":[", own_guid(), field(info, IB_PORT_LID_F),
           field(info, IB_PORT_SMLID_F));
    for (size_t i = 0; i < G_N_ELEMENTS(pkeys); i++)
        printf("%s%d", i ? "," : "", be16toh(pkeys[i]));
    puts("]}");
    return 0;
}

static void put_gid(uint8_t *gid, uint64_t prefix, uint64_t guid)
{
    memcpy(gid, (uint64_t[]){htobe64(prefix), htobe64(guid)}, 16);
}

static void ask_path(int sm, uint32_t id, uint64_t from, uint64_t to)
{
    uint8_t record[64] = {[49] = 0x81, [50] = 0xff, [51] = 0xff};

    put_gid(record + 8, IB_DEFAULT_SUBN_PREFIX, to);
    put_gid(record + 24, IB_DEFAULT_SUBN_PREFIX, from);
    sa_send(sm, id, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC,
            PATH_DGID | PATH_SGID | PATH_REVERSIBLE | PATH_NUMB_PATH | PATH_PKEY, record, sizeof(record));
}

static bool is_good(const struct umad_sa_packet *answer)
{
    return answer && answer->mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM && !answer->mad_hdr.status;
}

int run_paths(int count)
{
    const Fabric *fabric = fabric_discover();
    uint64_t self = own_guid();
    int sm = sm_lid(), right = 0;
    int *asked = g_new0(int, (size_t)count);

    double start = now();
    for (int sent = 0, answered = 0; answered < count; answered++) {
        for (; sent < count && sent < answered + WINDOW; sent++) {
            do
                asked[sent] = (int)(random() % fabric->end_count);
            while (fabric->ends[asked[sent]].port == 0);
            ask_path(sm, (uint32_t)sent, self, fabric->ends[asked[sent]].guid);
        }
        const struct umad_sa_packet *answer = sa_receive(3000);
        if (!answer)
            break;
        uint32_t id = (uint32_t)be64toh(answer->mad_hdr.tid);
        right += is_good(answer) && id < (uint32_t)count &&
                 (answer->data[40] << 8 | answer->data[41]) == fabric->ends[asked[id]].lid;
    }
    printf("{\"asked\":%d,\"right\":%d,\"per_second\":%.0f}\n", count, right, right / (now() - start));
    g_free(asked);
    return right != count;
}

static void stop(int signal_number)
{
    stopped = signal_number;
}

/* Asks for a path every 5 ms, at the SM LID that the port has then. (Real hosts also need
 * ClientReregister, which ibsim lacks.) Prints a line for each silence of more than 30 ms. */
int run_watch(int seconds)
{
    uint64_t self = own_guid();

    signal(SIGTERM, stop); /* only a clean exit frees the slot in ibsim */
    setlinebuf(stdout);
    puts("{\"watching\":true}");
    double last = now();
    double end = last + seconds;

    for (; now() < end && !stopped; usleep(5000)) {
        ask_path(sm_lid(), ++tid, self, self);
        if (!is_good(sa_receive(20)))
            continue;
        if (now() - last > 0.03)
            printf("{\"silence_s\":%.3f}\n", now() - last);
        last = now();
    }
    if (now() - last > 0.1)
        printf("{\"silence_s\":%.3f}\n", now() - last);
    return 0;
}

/* Prints the outcome of the request that was just sent. */
static int report_answer(void)
{
    const struct umad_sa_packet *answer = sa_receive(3000);
    bool ok = is_good(answer);

    printf("{\"ok\":%s,\"status\":%d", ok ? "true" : "false", answer ? be16toh(answer->mad_hdr.status) : -1);
    if (ok && be16toh(answer->mad_hdr.attr_id) == UMAD_SA_ATTR_MCMEMBER_REC) {
        struct umad_sa_mcmember_record record;

        memcpy(&record, answer->data, sizeof(record));
        printf(",\"mlid\":%d,\"qkey\":%u,\"mtu\":%d", be16toh(record.mlid), be32toh(record.qkey),
               128 << umad_sa_get_rate_mtu_or_life(record.mtu));
    }
    puts("}");
    return !ok;
}

int run_path(int unused G_GNUC_UNUSED)
{
    ask_path(sm_lid(), ++tid, own_guid(), own_guid());
    return report_answer();
}

/* About the IPv4 group `group` of the partition `pkey`. */
static int ask_membership(uint8_t method, uint64_t mask, uint16_t pkey, uint32_t group)
{
    struct umad_sa_mcmember_record record = {
        .qkey = htobe32(0xb1b),
        .pkey = htobe16(pkey),
        .scope_state =
            umad_sa_mcm_set_scope_state(UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER),
    };

    put_gid(record.mgid, 0xff12401b00000000ULL | (uint64_t)pkey << 16, group);
    put_gid(record.portgid, IB_DEFAULT_SUBN_PREFIX, own_guid());
    sa_send(sm_lid(), ++tid, method, UMAD_SA_ATTR_MCMEMBER_REC, mask, &record, sizeof(record));
    return report_answer();
}

int run_join_broadcast(int pkey)
{
    return ask_membership(UMAD_METHOD_SET, MEMBER_JOIN, (uint16_t)(pkey | 0x8000), UINT32_MAX);
}

int run_join_group(int id)
{
    return ask_membership(UMAD_METHOD_SET, MEMBER_CREATE, DEFAULT_PKEY, (uint32_t)id);
}

int run_leave_group(int id)
{
    return ask_membership(UMAD_SA_METHOD_DELETE, MEMBER_LEAVE, DEFAULT_PKEY, (uint32_t)id);
}

int run_has_group(int id)
{
    return ask_membership(UMAD_METHOD_GET, UMAD_SA_MCM_COMP_MASK_MGID, DEFAULT_PKEY, (uint32_t)id);
}

static void send_service(uint8_t method, uint64_t mask, int id)
{
    /* The default partition, an endless lease, and a name. */
    uint8_t record[176] = {[24] = 0xff, 0xff, [28] = 0xff, 0xff, 0xff, 0xff, [48] = 'p', 'r', 'o', 'b', 'e'};

    memcpy(record, &(uint64_t){htobe64((uint64_t)id)}, 8);
    put_gid(record + 8, IB_DEFAULT_SUBN_PREFIX, own_guid());
    sa_send(sm_lid(), ++tid, method, UMAD_SA_ATTR_SERVICE_REC, mask, record, sizeof(record));
}

int run_add_service(int id)
{
    send_service(UMAD_METHOD_SET, SERVICE_REGISTER, id);
    return report_answer();
}

/* One at a time, so that a manager with a log needs an entry for each. */
int run_churn_services(int count)
{
    int granted = 0;

    for (int i = 0; i < count; i++) {
        send_service(i % 2 ? UMAD_SA_METHOD_DELETE : UMAD_METHOD_SET, i % 2 ? SERVICE_KEY_FIELDS : SERVICE_REGISTER,
                     G_MAXINT);
        granted += is_good(sa_receive(3000));
    }
    printf("{\"granted\":%d}\n", granted);
    return granted != count;
}

int run_has_service(int id)
{
    send_service(UMAD_METHOD_GET, SERVICE_KEY_FIELDS, id);
    return report_answer();
}
