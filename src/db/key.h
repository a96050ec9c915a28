/* db/key.h: the kinds of record and their keys. The numbers are stored, so they never change. */
#pragma once
#include <stdint.h>

typedef enum {
    /* kind                  key                                   value */
    DB_MASTERSHIP = 1,     /*                                       pb.Mastership */
    DB_POLICY = 2,         /*                                       pb.Policy */
    DB_PARTITION = 3,      /* P_Key                                 pb.Partition */
    DB_ACCEPTED_FILES = 4, /* hash of the member's name             pb.AcceptedFiles */
    DB_LID = 5,            /* port GUID                             pb.Lid */
    DB_NODE = 6,           /* node GUID                             pb.Node */
    DB_LFT_PAGE = 7,       /* node GUID, page                       a port number for each LID */
    DB_MFT_BLOCK = 8,      /* node GUID, block                      a row of port bits for each MLID */
    DB_HELD_BLOCKS = 9,    /* node GUID                             pb.HeldBlocks */
    DB_ROUTING = 10,       /*                                       pb.Routing */
    DB_SWEEP = 11,         /*                                       pb.Sweep */
    DB_GROUP = 12,         /* MGID prefix, MGID id                  pb.Group */
    DB_GROUP_MEMBER = 13,  /* MLID, MGID prefix, MGID id, port GUID pb.GroupMember */
    DB_SERVICE = 14,       /* service id, GID prefix, GID id, P_Key pb.Service */
} DbKind;

enum { DB_KEY_IDS = 4 };

/* Records sort by kind and then by ids. */
typedef struct {
    uint32_t kind;
    uint64_t id[DB_KEY_IDS];
} DbKey;

#define DB_KEY(record_kind, ...) (&(DbKey){.kind = (record_kind), .id = {__VA_ARGS__}})
