#include "world/nodes.h"

enum { SECTOR_BYTES = 512 };

typedef struct {
    size_t offset, size;
} Range;

typedef struct {
    char *from, *to;
    Node *node;
} Renaming;

static size_t image_bytes;

size_t files_memory_bytes(void)
{
    return image_bytes;
}

/* GLib rounds an array up to a power of two. */
static size_t room_for(size_t length)
{
    return length ? (size_t)1 << g_bit_storage(length - 1) : 0;
}

static void set_length(Image *image, size_t length)
{
    size_t old = image->bytes->len;

    image_bytes += room_for(length) - room_for(old);
    g_byte_array_set_size(image->bytes, (unsigned)length);
    if (length > old)
        memset(image->bytes->data + old, 0, length - old);
}

static void set_size(Image *image, size_t size)
{
    set_length(image, MIN(size, image->bytes->len));
    image->size = size;
}

static void put(Image *image, const void *data, size_t size, size_t offset)
{
    if (size == 0)
        return;
    set_length(image, MAX(offset + size, image->bytes->len));
    memcpy(image->bytes->data + offset, data, size);
    image->size = MAX(image->size, offset + size);
}

static void assign(Image *to, const Image *from)
{
    set_length(to, 0);
    put(to, from->bytes->data, from->bytes->len, 0);
    to->size = from->size;
}

static int compare_names(const void *a, const void *b, void *user G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static void clear_renaming(void *data)
{
    Renaming *renaming = data;

    g_free(renaming->from);
    g_free(renaming->to);
    node_unref(renaming->node);
}

Node *node_new(bool is_folder)
{
    Node *node = g_rc_box_new0(Node);

    node->is_folder = is_folder;
    node->cached.bytes = g_byte_array_new();
    node->stored.bytes = g_byte_array_new();
    node->names = g_tree_new_full(compare_names, NULL, g_free, node_unref);
    node->stored_names = g_tree_new_full(compare_names, NULL, g_free, node_unref);
    node->unsynced = g_array_new(false, false, is_folder ? sizeof(Renaming) : sizeof(Range));
    g_array_set_clear_func(node->unsynced, is_folder ? clear_renaming : NULL);
    return node;
}

Node *node_ref(Node *node)
{
    return g_rc_box_acquire(node);
}

static void clear_node(void *data)
{
    Node *node = data;

    set_length(&node->cached, 0);
    set_length(&node->stored, 0);
    g_byte_array_unref(node->cached.bytes);
    g_byte_array_unref(node->stored.bytes);
    g_tree_unref(node->names);
    g_tree_unref(node->stored_names);
    g_array_unref(node->unsynced);
}

void node_unref(void *node)
{
    g_rc_box_release_full(node, clear_node);
}

Node *node_copy(const Node *node)
{
    Node *copy = node_new(node->is_folder);

    assign(&copy->cached, &node->cached);
    assign(&copy->stored, &node->cached);
    for (GTreeNode *entry = g_tree_node_first(node->names); entry; entry = g_tree_node_next(entry)) {
        Node *child = node_copy(g_tree_node_value(entry));

        node_rename(copy, NULL, g_tree_node_key(entry), child);
        node_unref(child);
    }
    node_sync(copy);
    return copy;
}

size_t node_read(const Node *file, void *data, size_t size, size_t offset)
{
    const GByteArray *bytes = file->cached.bytes;

    size = offset < file->cached.size ? MIN(size, file->cached.size - offset) : 0;
    size_t written = offset < bytes->len ? MIN(size, bytes->len - offset) : 0;

    if (written)
        memcpy(data, bytes->data + offset, written);
    memset((char *)data + written, 0, size - written);
    return size;
}

void node_write(Node *file, const void *data, size_t size, size_t offset)
{
    Range range = {offset, size};
    GArray *unsynced = file->unsynced;

    put(&file->cached, data, size, offset);
    if (unsynced->len == 0 || memcmp(&range, &g_array_index(unsynced, Range, unsynced->len - 1), sizeof range) != 0)
        g_array_append_val(unsynced, range);
}

void node_resize(Node *file, size_t size)
{
    set_size(&file->cached, size);
}

static void rename_in(GTree *names, const Renaming *renaming)
{
    if (renaming->from && g_tree_lookup(names, renaming->from) != renaming->node)
        return;
    if (renaming->to)
        g_tree_replace(names, g_strdup(renaming->to), node_ref(renaming->node));
    if (renaming->from)
        g_tree_remove(names, renaming->from);
}

void node_rename(Node *folder, const char *from, const char *to, Node *node)
{
    Renaming renaming = {g_strdup(from), g_strdup(to), node_ref(node)};

    g_array_append_val(folder->unsynced, renaming);
    rename_in(folder->names, &renaming);
}

static void store(Node *file, size_t offset, size_t end)
{
    const GByteArray *bytes = file->cached.bytes;

    if (offset < MIN(end, bytes->len))
        put(&file->stored, bytes->data + offset, MIN(end, bytes->len) - offset, offset);
}

void node_sync(Node *node)
{
    for (unsigned i = 0; i < node->unsynced->len; i++) {
        if (node->is_folder) {
            rename_in(node->stored_names, &g_array_index(node->unsynced, Renaming, i));
        } else {
            const Range *range = &g_array_index(node->unsynced, Range, i);

            store(node, range->offset, range->offset + range->size);
        }
    }
    set_size(&node->stored, node->cached.size);
    g_array_set_size(node->unsynced, 0);
}

/* Each sector lands or not by itself, and now and then one is cut in the middle. */
static void store_some(Node *file, Range range, int percent, Agenda *agenda)
{
    for (size_t at = range.offset, end; at < range.offset + range.size; at = end) {
        end = MIN(at - at % SECTOR_BYTES + SECTOR_BYTES, range.offset + range.size);
        if (agenda_random(agenda, 1, 100) <= percent)
            store(file, at, end);
        else if (percent > 0 && agenda_random(agenda, 0, 3) == 0)
            store(file, at, at + (size_t)agenda_random(agenda, 0, (int)(end - at)));
    }
}

static void sync_some(Node *node, Agenda *agenda)
{
    static const int percents[] = {0, 50, 95, 100};
    int percent = percents[agenda_random(agenda, 0, G_N_ELEMENTS(percents) - 1)];
    size_t old_size = node->stored.size;

    for (unsigned i = 0; i < node->unsynced->len; i++) {
        if (!node->is_folder)
            store_some(node, g_array_index(node->unsynced, Range, i), percent, agenda);
        else if (agenda_random(agenda, 1, 100) <= percent)
            rename_in(node->stored_names, &g_array_index(node->unsynced, Renaming, i));
    }
    set_size(&node->stored, agenda_random(agenda, 0, 1) ? node->cached.size : old_size);
    g_array_set_size(node->unsynced, 0);
}

void node_fail_sync(Node *node, Agenda *agenda)
{
    if (!node->is_folder)
        sync_some(node, agenda);
}

void node_lose_power(Node *node, Agenda *agenda)
{
    sync_some(node, agenda);
    assign(&node->cached, &node->stored);
    g_tree_remove_all(node->names);
    for (GTreeNode *entry = g_tree_node_first(node->stored_names); entry; entry = g_tree_node_next(entry)) {
        g_tree_replace(node->names, g_strdup(g_tree_node_key(entry)), node_ref(g_tree_node_value(entry)));
        node_lose_power(g_tree_node_value(entry), agenda);
    }
}

void node_settle(Node *file)
{
    assign(&file->stored, &file->cached);
    g_array_set_size(file->unsynced, 0);
}
