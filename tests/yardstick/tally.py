"""Counts the SMPs that subnet managers send, with the library built from src/tally.c."""

import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import programs
from waiting import wait_for

FIELDS = (
    "gets sets lft_sets mft_sets pkey_sets port_sets activations reregisters link_downs "
    "last_set_ns last_lft_ns last_pkey_ns gets_at_last_lft"
).split()


class Tally:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.write_bytes(bytes(8 * len(FIELDS)))

    def counting(self, env: dict[str, str]) -> dict[str, str]:
        """`env`, changed so that a program's SMPs are counted here."""
        library = self.path.with_suffix(".so")  # LD_PRELOAD cannot hold a space, which the build's path may have.
        if not library.is_symlink():
            library.symlink_to(programs.probes() / "libsmptally.so")
        return {**env, "SMP_TALLY": str(self.path), "LD_PRELOAD": f"{library} {env['LD_PRELOAD']}"}

    def read(self) -> dict[str, int]:
        return dict(zip(FIELDS, struct.unpack(f"{len(FIELDS)}Q", self.path.read_bytes())))

    def measure(
        self,
        action: Callable[[], Any],
        sign: str | None,
        clock: str = "last_set_ns",
        is_done: Callable[[], bool] = lambda: True,
    ) -> dict[str, float]:
        """Runs `action`; waits for the counter `sign` (if any) to rise, for `is_done` and for the Sets to end.

        Returns the SMPs that it took, and the seconds until the last Set that `clock` records.
        """
        before, start = self.read(), time.monotonic_ns()
        action()
        if sign:
            wait_for(lambda: self.read()[sign] > before[sign], f"a rise in {sign}")

        def is_quiet() -> bool:
            last = self.read()["last_set_ns"]
            return time.monotonic_ns() - last > max(1e9, min(last - start, 10e9))

        wait_for(lambda: is_quiet() and is_done() and is_quiet(), "an end to the Sets")
        after = self.read()
        counts = {name: after[name] - before[name] for name in FIELDS if not name.endswith("_ns")}
        counts["gets_at_last_lft"] = after["gets_at_last_lft"] - before["gets"]
        return {"seconds": round(max(after[clock] - start, 0) / 1e9, 4), **counts}
