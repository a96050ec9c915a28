/* db/key.h: the kinds of record and their keys. The numbers are stored, so they never change.
 * Each kind also has a row in db/kinds.c. */
#pragma once
#include <stdint.h>

typedef enum {
    /* kind                  key                                   value */
    DB_MASTERSHIP = 1,       /*                                       pb.Mastership */
    DB_POLICY = 2,           /*                                       pb.Policy */
    DB_PARTITION = 3,        /* P_Key                                 pb.Partition */
    DB_ACCEPTED_FILES = 4,   /* hash of the member's name             pb.AcceptedFiles */
    DB_LID = 5,              /* port GUID                             pb.Lid */
    DB_NODE = 6,             /* node GUID                             pb.Node */
    DB_LFT_PAGE = 7,         /* node GUID, page                       a port number for each LID */
    DB_MFT_BLOCK = 8,        /* node GUID, block                      a row of port bits for each MLID */
    DB_HELD_BLOCKS = 9,      /* node GUID                             pb.HeldBlocks */
    DB_ROUTING = 10,         /*                                       pb.Routing */
    DB_SWEEP = 11,           /*                                       pb.Sweep */
    DB_GROUP = 12,           /* MGID prefix, MGID id                  pb.Group */
    DB_GROUP_MEMBER = 13,    /* MLID, MGID prefix, MGID id, port GUID pb.GroupMember */
    DB_SERVICE = 14,         /* service id, GID prefix, GID id, P_Key pb.Service */
    DB_ALIAS_BLOCK = 15,     /* port GUID, block                      pb.AliasBlock */
    DB_ALIAS = 16,           /* alias GUID                            pb.Alias */
    DB_SUBSCRIPTION = 17,    /* port GUID, number                     pb.Subscription */
    DB_LAPSE = 18,           /* port GUID                             pb.Lapse */
    DB_QOS_TABLE = 30,       /* node GUID, attribute, port, part      the attribute's wire bytes */
    DB_M_KEY = 31,           /* port GUID                             pb.MKey */
    DB_KEY_SECRET = 32,      /*                                       the bytes of a KeySecret */
    DB_ROUTE_HISTORY = 40,   /*                                       pb.RouteHistory */
    DB_ROUTE_SWITCH = 41,    /* node GUID                             pb.RouteSwitch */
    DB_HOME_PAGE = 42,       /* node GUID, page                       as DB_LFT_PAGE, while that is not its home */
    DB_PKEY_HOMES = 44,      /* port GUID                             pb.PkeyHomes */
    DB_KEY_HOLD = 45,        /*                                       pb.KeyHold */
    DB_QUARANTINE = 48,      /* node GUID, port                       pb.Quarantine */
    DB_QOS_POLICY = 50,      /*                                       the text of qos-policy.conf */
    DB_REVISION = 51,        /* revision                              pb.Revision */
    DB_REPLACED = 52,        /* revision, kind, id                    pb.Replaced */
    DB_RETIRED_PKEY = 53,    /* P_Key                                 pb.RetiredPkey */
    DB_ABSENCE = 56,         /* node GUID, port or 0 for the switch   pb.Absence */
    DB_HEIR = 57,            /* old GUID, new GUID, interim LID       the pb.Lid that the old port had */
    DB_ACKNOWLEDGEMENT = 58, /* fault id                              pb.Acknowledgement */
    DB_MEMBERS = 60,         /*                                       pb.Members */
} DbKind;

enum { DB_KEY_IDS = 4 };

enum {
    DB_SMALL_RECORD_BYTES = 16 << 10, /* Every kind may be so large. */
    DB_MAX_RECORD_BYTES = 4 << 20,
    DB_WRAPPER_BYTES = 8, /* What the history may add to a record of the policy that it keeps. */
};

/* The part of a QoS table is the block of a VL arbitration table, or the input port of an SL-to-VL table. */
enum { DB_QOS_EVERY_INPUT = 255 };

/* Records sort by kind and then by ids. */
typedef struct {
    uint32_t kind;
    uint64_t id[DB_KEY_IDS];
} DbKey;

#define DB_KEY(record_kind, ...) (&(DbKey){.kind = (record_kind), .id = {__VA_ARGS__}})
