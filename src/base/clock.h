/* base/clock.h: time as the cores see it: milliseconds on a clock that never steps and counts a suspend. */
#pragma once
#include <stdint.h>

#define NEVER INT64_MAX /* The deadline of a core that has nothing to wait for. */

/* CLOCK_BOOTTIME. For the code around the cores: a core is told the time. */
int64_t clock_now_ms(void);
