/* mad/sa_notices.h: subscriptions, notices and the Reports that carry them. Pure functions. */
#pragma once
#include "mad/sa_layout.h"
#include "mad/smp.h"

enum { INFORM_ANY = 0xffff, INFORM_ANY_PRODUCER = 0xffffff };

/* For a vendor's notice, `trap` is the device id and `producer` the vendor id. */
typedef struct {
    SaGid gid;
    uint32_t qpn, producer;
    uint16_t first_lid, last_lid, type, trap;
    uint8_t is_generic, subscribes, response_time; /* The first two are bytes, and may be neither 0 nor 1. */
} InformInfo;

extern const SaLayout inform_info_layout;

typedef struct {
    SaGid subscriber;
    uint16_t number;
    InformInfo info;
} InformRecord;

enum { INFORM_RECORD_SUBSCRIBER = 1 << 0, INFORM_RECORD_QPN = 1 << 11 };

extern const SaLayout inform_record_layout;

typedef struct {
    SmpData attribute; /* A forwarded trap as it came. 0 for one of the SA's own. */
    SaGid subject;     /* The port or group of traps 64 to 67. */
    SaGid issuer;
    uint32_t producer;
    uint16_t trap, issuer_lid;
    uint8_t type;
    bool is_generic;
} SaNotice;

SaNotice sa_notice_of_trap(const SmpData *trap); /* Without a subject or an issuer's GID. */
SaNotice sa_notice_of_event(uint16_t trap, SaGid subject);

void sa_report_encode(const SaNotice *notice, uint32_t tid, uint8_t mad[MAD_BYTES]);
bool sa_report_answer_decode(const uint8_t *mad, size_t size, uint32_t *tid); /* False unless it is a ReportResp. */
