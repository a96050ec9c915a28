"""Waiting for conditions. Nothing else in the harness sleeps."""

import os
import time
from collections.abc import Callable
from typing import Any

PATIENCE_S = float(os.environ.get("YARDSTICK_PATIENCE_S", 300))


def wait_for(condition: Callable[[], Any], what: str, seconds: float = PATIENCE_S) -> Any:
    """Returns the first true result of `condition`."""
    end, pause = time.monotonic() + seconds, 0.002
    while not (result := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"{what}: not within {seconds:.0f} s")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return result
