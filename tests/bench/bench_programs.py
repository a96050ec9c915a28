"""Builds a benchmark's program, and makes the yardstick's modules importable."""

import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "yardstick"))
import programs  # noqa: E402


def bench_program(name: str) -> Path:
    """It lies beside qsmd. Without QSM_BIN, both are built in build-bench/."""
    if folder := os.environ.get("QSM_BIN"):
        return Path(folder).resolve() / name
    build = programs.SOURCE / "build-bench"
    subprocess.run(["cmake", "-S", programs.SOURCE, "-B", build, "-DQSM_TESTS=ON"], check=True, capture_output=True)
    programs.build(programs.SOURCE, build, "qsmd", "qsmctl", "qsm-fabric", name)
    os.environ["QSM_BIN"] = str(build / "bin")
    return build / "bin" / name
