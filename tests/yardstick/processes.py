"""A scratch folder and the processes that run in it. Neither outlives the harness."""

import contextlib
import ctypes
import itertools
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
prctl = ctypes.CDLL(None).prctl


def exit_on_signals() -> None:
    """Turns the first stop signal into SystemExit, so that `with` blocks clean up, and ignores the rest."""

    def leave(number: int, _: object) -> None:
        for other in STOP_SIGNALS:
            signal.signal(other, signal.SIG_IGN)
        raise SystemExit(128 + number)

    for number in STOP_SIGNALS:
        signal.signal(number, leave)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def process_stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on; none if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def is_running(pid: int) -> bool:
    return process_stat(pid)[:1] not in ([], ["Z"], ["X"])


def children() -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if process_stat(pid)[1:2] == [str(os.getpid())]]


@contextlib.contextmanager
def no_orphans() -> Iterator[None]:
    """At the end of the block, kills every descendant of this process, even one that has detached itself."""
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    try:
        yield
    finally:
        with uninterrupted():
            spared: set[int] = set()
            while pids := set(children()) - spared:
                for pid in pids:
                    try:
                        os.kill(pid, signal.SIGKILL)
                        os.waitpid(pid, 0)
                    except PermissionError:  # It runs under sudo.
                        spared.add(pid)


class Workspace:
    def __init__(self) -> None:
        self.cleanups = contextlib.ExitStack()  # They run when the processes have ended.
        self.dir = Path(self.cleanups.enter_context(tempfile.TemporaryDirectory(prefix="yardstick-")))
        self.env = {**os.environ, "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"}
        self.processes: list[subprocess.Popen[str]] = []

    @uninterrupted()
    def close(self) -> None:
        for process in reversed(self.processes):
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:  # Closes its pipes and waits.
                pass
        self.cleanups.close()

    def log(self, name: str) -> Path:
        return self.dir / f"{name}.log"

    def log_ends(self, lines: int = 25) -> str:
        shown = []
        for log in sorted(self.dir.glob("*.log")):
            unrepeated = [line for line, _ in itertools.groupby(log.read_text(errors="replace").splitlines()) if line]
            shown += [f"--- the end of {log.name}", *unrepeated[-lines:]]
        return "\n".join(shown)

    def spawn(self, name: str, command: list[Any], env: dict[str, str], **options: Any) -> "subprocess.Popen[str]":
        """Starts a process that Ctrl-C on the terminal does not reach, and that dies even if the harness is killed."""
        with open(self.log(name), "a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.dir,
                env={**self.env, **env},
                text=True,
                start_new_session=True,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL)),
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options},
            )
        self.processes.append(process)
        return process

    def run(self, command: list[Any], env: dict[str, str], seconds: float = 600) -> "subprocess.CompletedProcess[str]":
        options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": seconds}
        return subprocess.run(command, cwd=self.dir, env={**self.env, **env}, text=True, errors="replace", **options)
