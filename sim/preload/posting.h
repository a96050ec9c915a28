/* preload/posting.h: which writes need not wait for the server. Any thread may call.
 * A kernel's write returns at once, and the server's reply tells only of a refusal. It cannot refuse a MAD that is like
 * one that it took on the same descriptor, unless its TID is in flight. After an exec, the TIDs from before it are not
 * known: a write that reuses one is a breach and is dropped, but may seem to succeed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool posting_begin(uint64_t device, const void *umad, size_t length); /* True if the write cannot be refused. */
void posting_end(uint64_t device, const void *umad, size_t length, bool was_taken);
void posting_note_read(const void *umad, size_t length);
void posting_forget(void); /* An agent is going. */
