/* preload/next.h: for libraries that stand in front of the C library's calls. */
#pragma once
#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))

/* The definition that ours hides. It is looked up at first use, since other libraries' constructors call it. */
#define NEXT(name)                                                                                                     \
    ({                                                                                                                 \
        static void *_Atomic next;                                                                                     \
        if (!next)                                                                                                     \
            next = dlsym(RTLD_NEXT, #name);                                                                            \
        (__typeof__(&(name)))(void *)next;                                                                             \
    })
