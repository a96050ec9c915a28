"""Where the programs are. A variable names their folder; without it they are built under build/ on first use."""

import functools
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = SOURCE / "build"


def build(source: Path, folder: Path, *targets: str) -> None:
    print(f"Building {' and '.join(targets)} in {folder}", file=sys.stderr)
    jobs = str(len(os.sched_getaffinity(0)))
    for arguments in (["-S", source, "-B", folder], ["--build", folder, "--parallel", jobs, "--target", *targets]):
        done = subprocess.run(["cmake", *arguments], text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if done.returncode:
            raise RuntimeError(f"the build failed:\n{done.stdout[-4000:]}")


@functools.cache
def product() -> Path:
    """The folder of qsmd and qsmctl."""
    if folder := os.environ.get("QSM_BIN"):
        return Path(folder).resolve()
    build(SOURCE, BUILD, "qsmd", "qsmctl")
    return BUILD / "bin"


@functools.cache
def model() -> Path:
    """The build folder that has qsm-fabric and its library."""
    if not os.environ.get("QSM_BIN"):
        build(SOURCE, BUILD, "qsm-fabric")
    return product().parent


@functools.cache
def probes() -> Path:
    """The folder of fabprobe and libsmptally.so."""
    if folder := os.environ.get("YARDSTICK_BIN"):
        return Path(folder).resolve()
    build(HERE, BUILD / "yardstick", "fabprobe", "smptally")
    return BUILD / "yardstick"
