/* sa/key_table.h: a hash table of structs that start with the key of a record, all of one kind. */
#pragma once
#include <glib.h>

GHashTable *key_table_new(void); /* Add with g_hash_table_add(). It frees what it loses. */
