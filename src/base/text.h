/* base/text.h: text from hosts and users, made safe to show. */
#pragma once

/* A copy as valid UTF-8 on one line, with each control or format character replaced by '?'. The caller frees it. */
char *text_printable(const char *text);
